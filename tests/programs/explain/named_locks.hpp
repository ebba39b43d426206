#pragma once

void lock_library();
void unlock_library();
