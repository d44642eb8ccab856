/* Where each leader epoch's records start in one log. It is built from the records alone, so an
 * epoch in which nothing was written is not in it. */
#pragma once

#include "common/base/base.h"

enum { MR_NO_EPOCH = -1 };

/* A zeroed struct is empty. Free starts when done. */
struct mr_epochs {
    struct mr_epoch_start {
        int32_t epoch;
        int64_t offset;
    } * starts;
    size_t count;
};

struct mr_epoch_end {
    int32_t epoch;
    int64_t offset; /* The one after its last record. */
};

/* For each batch, in order. */
void mr_epochs_note(struct mr_epochs *epochs, int32_t epoch, int64_t base_offset);
void mr_epochs_cut(struct mr_epochs *epochs, int64_t end_offset);
/* Forgets old epochs, but not that of the record before the offset. */
void mr_epochs_trim(struct mr_epochs *epochs, int64_t start_offset);
/* For a log that is emptied and starts anew, after a record of that epoch. */
void mr_epochs_reset(struct mr_epochs *epochs, struct mr_epoch_end start);

int32_t mr_epochs_last(const struct mr_epochs *epochs);               /* Or MR_NO_EPOCH. */
int32_t mr_epochs_at(const struct mr_epochs *epochs, int64_t offset); /* Or MR_NO_EPOCH. */
/* The greatest epoch up to the one given, or else MR_NO_EPOCH, which ends where the log starts. */
struct mr_epoch_end mr_epochs_end(const struct mr_epochs *epochs, int32_t epoch, int64_t log_end);
