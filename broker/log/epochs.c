#include "broker/log/epochs.h"

void mr_epochs_note(struct mr_epochs *epochs, int32_t epoch, int64_t base_offset)
{
    if (epoch > mr_epochs_last(epochs))
        MR_PUSH(epochs->starts, epochs->count, (struct mr_epoch_start){epoch, base_offset});
}

void mr_epochs_cut(struct mr_epochs *epochs, int64_t end_offset)
{
    while (epochs->count && epochs->starts[epochs->count - 1].offset >= end_offset)
        epochs->count--;
}

void mr_epochs_trim(struct mr_epochs *epochs, int64_t start_offset)
{
    size_t old = 0;
    while (old + 1 < epochs->count && epochs->starts[old + 1].offset < start_offset)
        old++;
    if (old)
        memmove(epochs->starts, epochs->starts + old,
                (epochs->count -= old) * sizeof *epochs->starts);
}

void mr_epochs_reset(struct mr_epochs *epochs, struct mr_epoch_end start)
{
    epochs->count = 0;
    if (start.offset)
        mr_epochs_note(epochs, start.epoch, start.offset - 1);
}

int32_t mr_epochs_last(const struct mr_epochs *epochs)
{
    return epochs->count ? epochs->starts[epochs->count - 1].epoch : MR_NO_EPOCH;
}

int32_t mr_epochs_at(const struct mr_epochs *epochs, int64_t offset)
{
    size_t begun = 0;
    for (size_t high = epochs->count; begun < high;) {
        size_t middle = (begun + high) / 2;
        if (epochs->starts[middle].offset <= offset)
            begun = middle + 1;
        else
            high = middle;
    }
    return begun ? epochs->starts[begun - 1].epoch : MR_NO_EPOCH;
}

struct mr_epoch_end mr_epochs_end(const struct mr_epochs *epochs, int32_t epoch, int64_t log_end)
{
    size_t later = epochs->count;
    while (later && epochs->starts[later - 1].epoch > epoch)
        later--;
    return (struct mr_epoch_end){later ? epochs->starts[later - 1].epoch : MR_NO_EPOCH,
                                 later < epochs->count ? epochs->starts[later].offset : log_end};
}
