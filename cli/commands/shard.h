/* What --shard means for a command: its share, its files' names and its GPU. */
#ifndef SUBPIX_CLI_COMMANDS_SHARD_H
#define SUBPIX_CLI_COMMANDS_SHARD_H

#include "commands/measure.h"

/* `renames` is false if the outputs are folders, which all shards write into. */
spx_status take_shard(invocation *self, bool renames);

#endif
