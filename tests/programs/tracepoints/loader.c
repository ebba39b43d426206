/* loader ROUNDS PLUGIN...: loads, calls and unloads the plug-ins, in an order that fragments what they hold,
 * and fails if that leaks. The first is left loaded at exit. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <weft/trace.h>

static void* load_and_call(const char* path, int round) {
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == NULL) abort();
  void (*enter)(int);
  *(void**)&enter = dlsym(plugin, "enter");
  enter(round);
  return plugin;
}

static long count_holdings(void) {
  long count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int letter = 0; (letter = fgetc(maps)) != EOF;) count += letter == '\n';
  fclose(maps);
  DIR* descriptors = opendir("/proc/self/fd");
  while (readdir(descriptors) != NULL) ++count;
  closedir(descriptors);
  return count;
}

int main(int count, char** arguments) {
  long holdings = 0;
  /* Later plug-ins must learn of the recorder from the program. */
  unsetenv("WEFT_RECORDER");
  for (int round = 0; round < atoi(arguments[1]); ++round) {
    void* plugins[8];
    WEFT_EVENT(test, shared, (round, round));
    for (int index = 2; index < count; ++index) plugins[index] = load_and_call(arguments[index], round);
    for (int index = 2; index < count; ++index) dlclose(plugins[index]);
    if (round == 0) holdings = count_holdings();
  }
  if (count_holdings() > holdings + 4) return 1;
  load_and_call(arguments[2], -1);
  return 0;
}
