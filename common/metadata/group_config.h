/* The settings that single groups have of their own. The image keeps them all in one list, each
 * under the name "SETTING GROUP", in the order of the groups. */
#pragma once

#include "common/base/options.h"
#include "common/metadata/image.h"

/* Every change to the image copies the list. */
enum { MR_MAX_GROUP_SETTINGS_BYTES = 256 << 10 };

struct mr_group_config {
    int64_t session_timeout_ms, heartbeat_interval_ms; /* On the consumer protocol. */
};

/* Each alias is the broker's setting that gives the default. */
extern const struct mr_option mr_group_options[];

/* Lays the group's own settings over the broker's. */
struct mr_group_config mr_group_config_resolve(const struct mr_image *image, const char *group,
                                               struct mr_group_config broker);

/* One group's, under their plain names. */
struct mr_settings mr_group_settings_of(const struct mr_settings *all, const char *group,
                                        struct mr_arena *arena);
/* Makes the list in which the group has those instead. It borrows from both. */
MR_MUST_USE int mr_group_settings_replace(struct mr_settings *all, const char *group,
                                          const struct mr_settings *own, struct mr_arena *arena,
                                          struct mr_err *err);
const char *mr_group_setting_owner(const struct mr_setting *listed);
