#include "controller/zk_log.h"

#include "common/base/options.h"
#include "common/zk/nodes.h"

#define FENCE "/fence"
#define LOG "/log"
enum { PIECE_BYTES = 256 << 10, PIECES_PER_MULTI = 3, DELETES_PER_MULTI = 64 };

static struct mr_zk_op piece_op(int kind, int64_t number, struct mr_bytes data)
{
    struct mr_zk_op op = {.kind = kind, .data = data, .version = -1};
    snprintf(op.path, sizeof op.path, LOG "/%" PRId64, number);
    return op;
}

/* Fills in ops[0], which leaves the log as those pieces. */
static int commit(struct mr_zk *zk, struct mr_zk_log *log, int64_t first, int64_t end,
                  struct mr_zk_op *ops, size_t count)
{
    char text[48];
    snprintf(text, sizeof text, "1 %" PRId64 " %" PRId64, first, end);
    ops[0] = (struct mr_zk_op){MR_ZK_SET, FENCE, MR_STR(text), log->fence_version};
    int rc = mr_zk_multi(zk, ops, count);
    if (rc == ZOK)
        *log = (struct mr_zk_log){ops[0].version, first, end};
    return rc;
}

/* Removes the pieces that a snapshot has replaced, or that an unfinished write left. */
static int sweep(struct mr_zk *zk, struct mr_zk_log *log)
{
    struct mr_zk_op ops[1 + DELETES_PER_MULTI];
    int64_t *numbers;
    size_t count, op_count = 1;
    int rc = mr_zk_list(zk, LOG, false, &numbers, &count);
    for (size_t i = 0; rc == ZOK && i < count; i++) {
        if (numbers[i] < log->first || numbers[i] >= log->end)
            ops[op_count++] = piece_op(MR_ZK_DELETE, numbers[i], (struct mr_bytes){0});
        if (op_count == MR_COUNT(ops) || (op_count > 1 && i == count - 1)) {
            rc = commit(zk, log, log->first, log->end, ops, op_count);
            op_count = 1;
        }
    }
    free(numbers);
    return rc;
}

int mr_zk_log_write(struct mr_zk *zk, struct mr_zk_log *log, struct mr_bytes bytes, bool replaces)
{
    int64_t first = replaces ? log->end : log->first, next = log->end;
    int rc = ZOK;
    while (rc == ZOK && bytes.len) {
        struct mr_zk_op ops[1 + PIECES_PER_MULTI];
        size_t count = 1;
        while (count < MR_COUNT(ops) && bytes.len) {
            size_t len = MR_MIN(bytes.len, PIECE_BYTES);
            ops[count++] = piece_op(MR_ZK_CREATE, next++, MR_BYTES(bytes.data, len));
            bytes = MR_BYTES(bytes.data + len, bytes.len - len);
        }
        rc = bytes.len ? commit(zk, log, log->first, log->end, ops, count)
                       : commit(zk, log, first, next, ops, count);
    }
    return rc == ZOK && replaces ? sweep(zk, log) : rc;
}

static int damaged(struct mr_zk *zk, const char *path)
{
    return mr_zk_fail(zk,
                      "%s is missing from ZooKeeper; rebuild the metadata in an empty chroot, with "
                      "--rebuild-from",
                      path);
}

/* The two nodes are made together, so one without the other is damage and not a new cluster. */
static int read_fence(struct mr_zk *zk, struct mr_zk_log *log)
{
    struct mr_zk_node node;
    int log_rc = mr_zk_get(zk, LOG, false, &node), rc = mr_zk_get(zk, FENCE, false, &node);
    if (rc == ZNONODE && log_rc == ZNONODE) {
        struct mr_zk_op ops[] = {{MR_ZK_CREATE, FENCE, .data = MR_STR("1 0 0")},
                                 {MR_ZK_CREATE, .path = LOG}};
        *log = (struct mr_zk_log){0};
        return mr_zk_multi(zk, ops, MR_COUNT(ops));
    }
    if (rc != ZOK)
        return rc == ZNONODE ? damaged(zk, FENCE) : rc;
    char first[24], end[24];
    log->fence_version = node.version;
    if (sscanf(node.data, "1 %23s %23s", first, end) != 2 ||
        !mr_parse_int(first, 0, INT64_MAX, &log->first) ||
        !mr_parse_int(end, log->first, INT64_MAX, &log->end))
        return mr_zk_fail(zk, FENCE " in ZooKeeper has a format that this version does not know; "
                                    "run the version that wrote it");
    return ZOK;
}

static int touch_fence(struct mr_zk *zk, struct mr_zk_log *log)
{
    return commit(zk, log, log->first, log->end, &(struct mr_zk_op){0}, 1);
}

int mr_zk_log_claim(struct mr_zk *zk, struct mr_zk_log *log, struct mr_buf *out)
{
    int rc = read_fence(zk, log);
    if (rc != ZOK || (rc = touch_fence(zk, log)) != ZOK)
        return rc;
    struct mr_zk_op piece = {.path = LOG};
    for (int64_t number = log->first; rc == ZOK && number < log->end; number++) {
        struct mr_zk_node node;
        piece = piece_op(MR_ZK_SET, number, (struct mr_bytes){0});
        if ((rc = mr_zk_get(zk, piece.path, false, &node)) == ZOK)
            mr_put_bytes(out, node.data, node.len);
        if (rc == ZOK)
            rc = mr_zk_close_node(zk, piece.path);
    }
    static const char *const others[] = {FENCE, LOG, MR_ZK_BROKERS, ""};
    for (size_t i = 0; rc == ZOK && i < MR_COUNT(others); i++)
        rc = mr_zk_close_node(zk, others[i]);
    if (rc == ZOK)
        rc = sweep(zk, log);
    /* A successor may have swept the piece away. If the fence is still ours, none did. */
    if (rc == ZNONODE && (rc = touch_fence(zk, log)) == ZOK)
        return damaged(zk, piece.path);
    return rc;
}

int mr_zk_log_found(struct mr_zk *zk, struct mr_bytes bytes, bool *may_be_written)
{
    struct mr_zk_log log = {0};
    struct mr_zk_node node;
    int rc = read_fence(zk, &log);
    if (rc != ZOK)
        return rc;
    if (!log.end) {
        *may_be_written = true;
        rc = sweep(zk, &log);
        return rc == ZOK ? mr_zk_log_write(zk, &log, bytes, false) : rc;
    }
    struct mr_zk_op first = piece_op(MR_ZK_SET, log.first, (struct mr_bytes){0});
    if (*may_be_written && ((rc = mr_zk_get(zk, first.path, false, &node)) != ZOK ||
                            (node.len == MR_MIN(bytes.len, PIECE_BYTES) &&
                             memcmp(node.data, bytes.data, node.len) == 0)))
        return rc;
    return mr_zk_fail(zk, "that ZooKeeper path already holds a cluster's metadata, which was left "
                          "as it is; rebuild into an empty chroot");
}
