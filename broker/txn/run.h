/* What a coordinator does by itself for one transaction: it aborts it when it is overdue, and once
 * its outcome is committed it gets a marker into every partition, however long that takes. */
#pragma once

#include "broker/txn/table.h"

void mr_txn_run_update(struct mr_txn_table *table, struct mr_txn_entry *entry); /* To its phase. */
/* Runs the job again when the transaction is complete, or ends it with its error after a while. */
void mr_txn_run_park(struct mr_txn_run *run, struct mr_job *job);
void mr_txn_runs_retry(struct mr_txn_table *table); /* For when leaders may have changed. */
void mr_txn_runs_stop(struct mr_txn_table *table);
