/* A replay's config, checked. */
#ifndef KAPASITE_REPLAY_CONFIG_H
#define KAPASITE_REPLAY_CONFIG_H

#include "core/structs.h"
#include "replay/action.h"

#include <kapasite/replay.h>

/* `given` may be NULL. `config->policy_count` becomes at least 1. */
kapasite_fault kb_replay_config_read(kb_replay_config *config,
                                     kb_replay_policy policies[KB_MAX_REPLAY_POLICIES],
                                     const kb_replay_config *given);

/* Checks every field but the policies. */
kapasite_fault kb_replay_check_cache(const kb_replay_config *config);

kb_intake kb_intake_for(const kb_replay_config *config);

#endif
