/* The options of the three kinds of handle. */
#pragma once

#include "common/base/options.h"

struct mr_client_config {
    const char *bootstrap_servers, *client_id;
    int protocol, security_protocol;
    int64_t connect_timeout_ms, request_timeout_ms, api_timeout_ms, retry_backoff_ms;
    int64_t metadata_max_age_ms;
};

enum mr_acks { MR_ACKS_NONE, MR_ACKS_LEADER, MR_ACKS_ALL };
enum mr_partitioner { MR_PARTITIONER_MURMUR2, MR_PARTITIONER_ROUND_ROBIN };

struct mr_producer_config {
    int acks, codec, partitioner;
    int64_t compression_level, batch_bytes, linger_ms, buffer_bytes, max_request_bytes;
    int64_t max_block_ms, delivery_timeout_ms, retries, max_in_flight;
    bool idempotent, create_topics;
    const char *transactional_id;
    int64_t transaction_timeout_ms;
};

enum mr_reset { MR_RESET_EARLIEST, MR_RESET_LATEST, MR_RESET_NONE };

enum mr_isolation { MR_READ_UNCOMMITTED, MR_READ_COMMITTED };

struct mr_consumer_config {
    const char *group_id, *instance_id, *assignor, *rack;
    int reset, isolation, group_protocol;
    int64_t session_timeout_ms, heartbeat_ms, max_poll_ms, auto_commit_ms;
    int64_t fetch_min_bytes, fetch_max_bytes, partition_max_bytes, fetch_wait_ms;
    bool auto_commit, check_crcs, stop_at_end, create_topics;
};

extern const struct mr_option mr_client_options[], mr_producer_options[], mr_consumer_options[];

struct mr_config_set {
    struct mr_client_config client;
    struct mr_producer_config producer;
    struct mr_consumer_config consumer;
    bool names_isolation;  /* Only then does it apply to an admin handle. */
    struct mr_arena arena; /* Holds the text values. */
};

/* The markers of the last transaction take only a moment, and every next one may meet them. */
static inline int64_t mr_first_pause_ms(int64_t retry_backoff_ms, int code)
{
    return code == MR_ERR_CONCURRENT_TRANSACTIONS ? MR_MIN(retry_backoff_ms, 5) : retry_backoff_ms;
}

/* Reads the string that millrace.h describes. The caller frees the arena, even on failure. */
MR_MUST_USE int mr_config_set_parse(struct mr_config_set *config, const char *options,
                                    struct mr_err *err);
