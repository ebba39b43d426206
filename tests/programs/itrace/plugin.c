int plugin_work(int value) { return value + 1; }
