/* What the handlers of transactions share. */
#pragma once

#include "broker/api/coordinators.h"
#include "broker/api/visit.h"
#include "broker/txn/txn.h"

static inline struct mr_txns *mr_txns_of(const struct mr_request *req)
{
    return mr_coordinators_of(req)->txns;
}

/* Starts the calls, of which only in must be set, on the coordinators' loop. Until done runs, on
 * the request's own, they have the request's arena. */
void mr_api_call_txns(struct mr_request *req, void (*start)(struct mr_txns *, struct mr_txn_call *),
                      struct mr_txn_call *calls, size_t count, void (*done)(struct mr_request *));

/* With room for the places, and none in it yet. */
Mr__JoinTxnRequest *mr_api_new_join(struct mr_request *req, char *transactional_id,
                                    int64_t producer_id, int32_t producer_epoch, size_t max_places);
Mr__TxnPlace *mr_api_new_place(struct mr_request *req, char *topic, int32_t index);
/* NULL while there is no topic for offsets. */
Mr__TxnPlace *mr_api_place_of_group(struct mr_request *req, const char *group);
/* The places of some topics, and room for their results. Returns how many there are. */
size_t mr_api_list_places(struct mr_request *req, Mr__TxnTopic *const *topics, size_t topic_count,
                          Mr__TxnPlace ***places, Mr__TxnTopicResult ***results);

/* Whether the request came natively, or in at least this version of Kafka's protocol. */
static inline bool mr_api_is_since(const struct mr_request *req, int version)
{
    return !req->is_kafka || req->head.kafka_version >= version;
}

/* Older versions call a fenced producer's epoch invalid. */
static inline int mr_api_fenced_since(const struct mr_request *req, int version, int code)
{
    return code == MR_ERR_PRODUCER_FENCED && !mr_api_is_since(req, version)
               ? MR_ERR_INVALID_PRODUCER_EPOCH
               : code;
}

/* Why a write was not admitted to a place, as a client of this version is told. A coordinator that
 * cannot answer now gives code_to_retry. Returns MR_OK if it was. */
int mr_api_refusal(const struct mr_request *req, const Mr__TxnPlaceResults *results, size_t place,
                   int first_abortable_version, int code_to_retry, struct mr_err *err);
