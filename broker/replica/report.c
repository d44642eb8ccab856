#include "broker/replica/report.h"

Mr__PartitionReport *mr_report_message(struct mr_arena *arena, const struct mr_id *topic_id,
                                       int32_t index, const struct mr_report *report)
{
    Mr__PartitionReport *message = MR_MESSAGE(arena, partition_report);
    message->topic_id = mr_id_bytes(arena, topic_id);
    message->index = index;
    message->leader_epoch = report->leader_epoch;
    message->partition_epoch = report->partition_epoch;
    if (report->kind == MR_REPORT_LOG_END) {
        message->last_epoch = report->log_end.epoch;
        message->end_offset = report->log_end.offset;
        return message;
    }
    message->in_sync = report->in_sync;
    message->n_broker_epochs = (size_t)(32 - __builtin_clz(report->in_sync));
    message->broker_epochs =
        mr_arena_copy(arena, report->broker_epochs, message->n_broker_epochs * sizeof(int64_t));
    return message;
}
