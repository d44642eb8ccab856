/* A connection to a broker on loopback, and the framing of Kafka's protocol in its plain,
 * pre-flexible form. It shares no codec with the broker under test. */
#pragma once

#include "common/base/bytes.h"

enum mr_link_api {
    MR_LINK_PRODUCE = 0,
    MR_LINK_FETCH = 1,
    MR_LINK_LIST_OFFSETS = 2,
    MR_LINK_METADATA = 3,
    MR_LINK_API_VERSIONS = 18,
};

struct mr_link {
    int fd;
    struct mr_buf in;
    size_t taken;
};

bool mr_link_try_open(struct mr_link *link, int64_t port);
/* Returns once the broker has answered on it. Kafka's listen queue holds 50, and a connection that
 * finds it full waits a second. */
struct mr_link mr_link_open(int64_t port);
void mr_link_close(struct mr_link *link);

/* Appends a request header, and returns what mr_link_finish needs to fill its length in. */
size_t mr_link_start(struct mr_buf *out, enum mr_link_api api, int16_t version);
void mr_link_finish(struct mr_buf *out, size_t start);
void mr_link_put_text(struct mr_buf *out, const char *text);
/* A list of one topic, up to the count of its partitions. The reader returns that count. */
void mr_link_put_topic(struct mr_buf *out, const char *topic, int64_t partitions);
int32_t mr_link_read_topic(struct mr_reader *reply);

/* Each of these is false if the broker has closed the connection. A reply is valid until the next
 * read. */
MR_MUST_USE bool mr_link_send(struct mr_link *link, const struct mr_buf *request);
MR_MUST_USE bool mr_link_call(struct mr_link *link, const struct mr_buf *request,
                              struct mr_reader *reply);
MR_MUST_USE bool mr_link_read(struct mr_link *link);

/* Takes a reply's body from what has been read, if a whole one is there. */
bool mr_link_next(struct mr_link *link, struct mr_reader *reply);
