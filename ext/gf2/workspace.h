/* Memory for secrets in progress: aligned, on huge pages where it is large, and wiped after use. */
#pragma once

#include "team.h"

/* All zero, or NULL if memory ran out. */
uint8_t *workspace_take(size_t bytes);
void workspace_return(team *crew, uint8_t *space, size_t bytes);
