#include "clients/cli/produce.h"

#include <unistd.h>

#include "clients/cli/input.h"
#include "clients/cli/report.h"
#include "clients/cli/stop.h"

enum { MAX_LINE_MIB = 256, GRACE_MS = 5000 };

struct run {
    const struct mr_produce_job *job;
    mr_producer *producer;
    struct mr_input in;
    struct mr_parsed parsed;
    const char *unit;   /* What a complaint counts: "line" or "record". */
    int64_t number;     /* Of the current one, from 1. */
    int64_t refused;    /* Records that never reached the producer. */
    atomic_bool broken; /* A failure came that later records would share. */
};

static bool harms_only_itself(int code)
{
    return code == MR_ERR_INVALID_RECORD || code == MR_ERR_MESSAGE_TOO_LARGE ||
           code == MR_ERR_RECORD_LIST_TOO_LARGE || code == MR_ERR_INVALID_TIMESTAMP;
}

static void on_delivery(void *context, const struct mr_record *record, const struct mr_err *failure)
{
    struct run *run = context;
    if (failure && (harms_only_itself(failure->code) || !atomic_exchange(&run->broken, true)))
        mr_complain("%s %" PRIdPTR ": %s", run->unit, (intptr_t)record->tag, failure->message);
}

/* Returns MR_OK if the run can go on. */
static int refuse(struct run *run, struct mr_err *err)
{
    if (!harms_only_itself(err->code))
        return run->number > 1 ? mr_err_wrap(err, "%s %" PRId64, run->unit, run->number)
                               : err->code;
    mr_complain("%s %" PRId64 ": %s", run->unit, run->number, err->message);
    run->refused++;
    return MR_OK;
}

static int parse(const struct mr_produce_job *job, struct mr_bytes item, struct mr_parsed *out,
                 struct mr_err *err)
{
    switch (job->form) {
    case MR_FORM_EXACT: out->record.value = item; break;
    case MR_FORM_TEXT:
    case MR_FORM_JAVA: return mr_parse_line(&job->syntax, item, out, err);
    case MR_FORM_JSON: return mr_parse_json(item, out, err);
    case MR_FORM_BINARY: return mr_parse_frame(item, out, err);
    }
    return MR_OK;
}

static void add_headers(const struct mr_produce_job *job, struct mr_parsed *parsed)
{
    struct mr_record *record = &parsed->record;
    size_t own = record->header_count;
    record->header_count += job->header_count;
    if (own) {
        struct mr_header *all =
            MR_ARENA_NEW(&parsed->arena, struct mr_header, record->header_count);
        memcpy(all, record->headers, own * sizeof *all);
        memcpy(all + own, job->headers, job->header_count * sizeof *all);
        record->headers = all;
    } else {
        record->headers = job->headers;
    }
}

static int send_item(struct run *run, struct mr_bytes item, struct mr_err *err)
{
    const struct mr_produce_job *job = run->job;
    struct mr_record *record = &run->parsed.record;
    *record = (struct mr_record){.topic = job->topic, .tag = (void *)(intptr_t)run->number};
    int rc = parse(job, item, &run->parsed, err);
    if (!job->keep_partition) {
        record->partition = job->partition;
        record->has_partition = job->partition >= 0;
    }
    if (!record->key.data)
        record->key = job->key;
    if (job->header_count)
        add_headers(job, &run->parsed);
    if (rc == MR_OK)
        rc = mr_producer_send(run->producer, record, err);
    if (rc == MR_OK && job->one_at_a_time) /* on_delivery tells of a failure. */
        mr_producer_flush(run->producer, MR_FOREVER, err);
    if (run->parsed.arena.blocks)
        mr_arena_free(&run->parsed.arena);
    return rc == MR_OK ? rc : refuse(run, err);
}

static bool starts_with(struct mr_bytes text, const char *prefix)
{
    return text.len >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static bool is_blank(const struct mr_produce_job *job, struct mr_bytes line)
{
    struct mr_bytes separator = job->syntax.key_separator;
    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t')
            return false;
    return !separator.data || !memmem(line.data, line.len, separator.data, separator.len);
}

static int check_first_line(const struct run *run, struct mr_bytes *line, struct mr_err *err)
{
    if (starts_with(*line, "\xff\xfe") || starts_with(*line, "\xfe\xff"))
        return mr_bad_record(err,
                             "the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
    if (run->in.ended && run->job->delimiter == '\n' && memchr(line->data, '\r', line->len))
        return mr_bad_record(err,
                             "the lines end with CR alone; convert them with `tr '\\r' '\\n'`");
    if (starts_with(*line, "\xef\xbb\xbf"))
        *line = MR_BYTES(line->data + 3, line->len - 3);
    return MR_OK;
}

static int send_text(struct run *run, struct mr_bytes line, struct mr_err *err)
{
    const struct mr_produce_job *job = run->job;
    if (job->delimiter == '\n' && line.len && line.data[line.len - 1] == '\r')
        line.len--;
    if (job->form == MR_FORM_JAVA) {
        for (const char *cr; (cr = memchr(line.data, '\r', line.len)); run->number++) {
            size_t len = (size_t)(cr - line.data);
            if (send_item(run, MR_BYTES(line.data, len), err) != MR_OK)
                return err->code;
            line = MR_BYTES(cr + 1, line.len - len - 1);
        }
        return send_item(run, line, err);
    }
    if (run->number == 1 && check_first_line(run, &line, err) != MR_OK)
        return err->code;
    return is_blank(job, line) ? MR_OK : send_item(run, line, err);
}

static int send_all(struct run *run, struct mr_err *err)
{
    struct mr_input *in = &run->in;
    const struct mr_produce_job *job = run->job;
    bool binary = job->form == MR_FORM_BINARY, text = !binary && job->form != MR_FORM_EXACT;
    int rc = MR_OK;
    while (rc == MR_OK && !atomic_load_explicit(&run->broken, memory_order_relaxed)) {
        if (job->prompt) {
            fputs(job->prompt, stdout);
            fflush(stdout);
        }
        struct mr_bytes item;
        run->number++;
        switch (binary ? mr_input_frame(in, &item, err) : mr_input_line(in, &item, err)) {
        case MR_INPUT_ITEM:
            rc = text ? send_text(run, item, err) : send_item(run, item, err);
            break;
        case MR_INPUT_TOO_LONG:
            mr_err_format(err, MR_ERR_MESSAGE_TOO_LARGE, "it is over %d MiB; split it",
                          MAX_LINE_MIB);
            rc = refuse(run, err);
            break;
        case MR_INPUT_FAILED: return mr_err_wrap(err, "%s %" PRId64, run->unit, run->number);
        case MR_INPUT_END: return MR_OK;
        }
    }
    return rc;
}

static int finish(struct run *run, int rc, struct mr_err *err)
{
    bool read_it_all = rc == MR_OK && run->in.ended && !run->in.stopped;
    struct mr_err told; /* By on_delivery. */
    mr_producer_flush(run->producer, MR_FOREVER, &told);
    struct mr_producer_counts counts = mr_producer_counts(run->producer);
    int64_t lost = run->refused + counts.taken - counts.stored;
    if (rc != MR_OK && !counts.taken)
        return rc;
    if (rc != MR_OK)
        mr_complain("%s", err->message);
    if (rc == MR_OK && !lost)
        return MR_OK;
    return mr_bad_record(err, "records stored: %" PRId64 ", not stored: %" PRId64 "%s",
                         counts.stored, lost,
                         read_it_all ? "" : "; the rest of the input was not sent");
}

int mr_produce(struct mr_cli *cli, const struct mr_produce_job *job, struct mr_err *err)
{
    struct run run = {.job = job, .unit = job->form == MR_FORM_BINARY ? "record" : "line"};
    struct mr_stop stop = {.grace_ms = GRACE_MS,
                           .overdue = "stopped before every record was acknowledged"};
    if (!(run.producer = mr_producer_open(mr_cli_client_options(cli), err)))
        return err->code;
    mr_producer_on_delivery(run.producer, on_delivery, &run);
    int rc = mr_stop_watch(&stop, err);
    if (rc == MR_OK) {
        run.in = (struct mr_input){.fd = STDIN_FILENO,
                                   .stop_fd = stop.stopped_fd,
                                   .max_item_bytes = MAX_LINE_MIB * MR_MIB,
                                   .delimiter = job->delimiter};
        if (!job->prompt && isatty(STDIN_FILENO))
            mr_complain("each line you type goes to %s; Ctrl-D ends", job->topic);
        rc = finish(&run, send_all(&run, err), err);
        mr_buf_free(&run.in.buf);
        cli->signal = mr_stop_finish(&stop);
    }
    mr_producer_close(run.producer, 0, &(struct mr_err){0});
    return rc;
}
