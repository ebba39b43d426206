weft_layer(LINKS fmt::fmt Threads::Threads)
