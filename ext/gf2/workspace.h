/* Scratch memory that may hold secrets: aligned, on huge pages where it is large, and wiped after use. */
#pragma once

#include "team.h"

/* All zero, or NULL if memory ran out. */
uint8_t *workspace_take(size_t bytes);
void workspace_return(thread_team *team, uint8_t *space, size_t bytes);
