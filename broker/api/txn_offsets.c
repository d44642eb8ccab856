/* Offsets that a transaction commits. Like a produce, it needs the transaction's coordinator to
 * admit it, and the log checks that again. */
#include "broker/api/txn_calls.h"
#include "broker/group/groups.h"

enum { FIRST_VERSION_WITH_ABORTABLE = 4, FIRST_VERSION_THAT_ADDS = 5 };

struct txn_commit {
    struct mr_txn_call call;
    int32_t error;
    char *error_message;
};

static void reply(struct mr_request *req)
{
    const struct txn_commit *self = req->state;
    const Mr__OffsetCommitResponse *out = req->out;
    mr_api_spread_error(out->topics, out->n_topics, self->error, self->error_message);
    mr_request_reply(req);
}

static int commit(struct mr_job *job, void *data)
{
    const Mr__TxnOffsetCommitRequest *in = job->in;
    Mr__OffsetCommitRequest offsets = MR__OFFSET_COMMIT_REQUEST__INIT;
    offsets.group = in->group;
    offsets.member_epoch = in->member_epoch;
    offsets.member_id = in->member_id;
    offsets.instance_id = in->instance_id;
    offsets.n_topics = in->n_topics;
    offsets.topics = in->topics;
    return mr_group_commit(job, data, &offsets, job->out,
                           &(struct mr_committer){in->producer_id, (int16_t)in->producer_epoch});
}

static void on_admitted(struct mr_request *req)
{
    struct txn_commit *self = req->state;
    Mr__TxnOffsetCommitRequest *in = req->in;
    int own_error = self->call.out.errors[0];
    struct mr_err err;
    /* Without a session the broker may be stopping, and the coordinators' loop gone. */
    if (!req->session || own_error == MR_ERR_NOT_LEADER_OR_FOLLOWER ||
        own_error == MR_ERR_KAFKA_STORAGE_ERROR) {
        self->error = MR_ERR_NOT_COORDINATOR;
    } else if (mr_api_refusal(req, &self->call.out, 0, FIRST_VERSION_WITH_ABORTABLE,
                              MR_ERR_COORDINATOR_NOT_AVAILABLE, &err) != MR_OK) {
        MR_REPORT(req, self, &err);
    } else {
        mr_visit(req, mr_coordinators_of(req)->groups->state,
                 (struct mr_visit_job){in->group, 0, commit, in, req->out, &self->error,
                                       &self->error_message},
                 reply);
        return;
    }
    reply(req);
}

void mr_api_txn_offset_commit(struct mr_request *req, Mr__TxnOffsetCommitRequest *in,
                              Mr__OffsetCommitResponse *out)
{
    struct txn_commit *self = req->state = MR_ARENA_NEW(&req->arena, struct txn_commit, 1);
    out->topics = mr_api_mirror_topics(req, in->topics, out->n_topics = in->n_topics);
    Mr__JoinTxnRequest *join = self->call.in =
        mr_api_new_join(req, in->transactional_id, in->producer_id, in->producer_epoch, 1);
    join->adds = mr_api_is_since(req, FIRST_VERSION_THAT_ADDS);
    if ((join->places[join->n_places++] = mr_api_place_of_group(req, in->group))) {
        mr_api_call_txns(req, mr_txns_admit, &self->call, 1, on_admitted);
    } else {
        self->error = MR_ERR_NOT_COORDINATOR;
        reply(req);
    }
}
