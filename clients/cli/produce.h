/* Sends standard input to a topic, for `millrace produce` and kafka-console-producer. */
#pragma once

#include "clients/cli/cli.h"
#include "clients/cli/forms.h"

enum mr_input_form {
    MR_FORM_EXACT, /* Every byte between delimiters is the value. */
    MR_FORM_TEXT,  /* Has a syntax. Drops a byte-order mark, a line's last CR, and blank lines. */
    MR_FORM_JAVA,  /* Has a syntax. CR, LF and CRLF all end a line, as in Kafka's tool. */
    MR_FORM_JSON,  /* Drops what text does. */
    MR_FORM_BINARY,
};

struct mr_produce_job {
    const char *topic;
    enum mr_input_form form;
    char delimiter;
    struct mr_line_syntax syntax;
    struct mr_bytes key;             /* For records that have none. */
    const struct mr_header *headers; /* Added to every record. */
    size_t header_count;
    int32_t partition;   /* -1 leaves it to the partitioner. */
    bool keep_partition; /* Use the one that the input gives. */
    bool one_at_a_time;
    const char *prompt; /* Printed before each line, or NULL. */
};

/* Complains of each bad record and goes on. Fails unless every record was stored. */
MR_MUST_USE int mr_produce(struct mr_cli *cli, const struct mr_produce_job *job,
                           struct mr_err *err);
