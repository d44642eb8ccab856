/* Between images and Change messages, which are what is stored and what brokers are sent. */
#pragma once

#include "common/metadata/image.h"
#include "common/proto/message.h"

/* Both leave the image alone, and set *out, which the caller releases, only on success. A change
 * that does not fit the image fails with MR_ERR_CORRUPT_MESSAGE. */
MR_MUST_USE int mr_image_apply(const struct mr_image *image, const Mr__Change *change,
                               const struct mr_image **out, struct mr_err *err);
/* Applies each of the packed changes, of which there may be none. */
MR_MUST_USE int mr_image_replay(const struct mr_image *image, struct mr_bytes changes,
                                const struct mr_image **out, struct mr_err *err);

/* These two append to packed changes. */
void mr_change_pack(Mr__Change *change, struct mr_buf *out);
void mr_image_pack(const struct mr_image *image, struct mr_buf *out); /* As a snapshot. */

/* A record borrows text and ids from what it describes. */
Mr__BrokerRecord *mr_broker_record(struct mr_arena *arena, const struct mr_broker_info *broker);
struct mr_broker_info mr_broker_from(const Mr__BrokerRecord *record); /* Borrows the rack. */
Mr__SettingsRecord *mr_settings_record(struct mr_arena *arena, const struct mr_settings *settings);
/* With room for that many partitions, and nothing in it but the id. */
Mr__TopicRecord *mr_topic_record(struct mr_arena *arena, const struct mr_id *id, size_t room);
void mr_topic_record_add(struct mr_arena *arena, Mr__TopicRecord *topic, int32_t index,
                         const struct mr_partition_info *partition);
