#include "broker/group/keys.h"

static void put_string(struct mr_buf *buf, const char *text)
{
    size_t len = strlen(text);
    MR_ASSERT(len <= INT16_MAX);
    mr_put16(buf, (int16_t)len);
    mr_put_bytes(buf, text, len);
}

struct mr_bytes mr_key_write(const struct mr_key *key, struct mr_buf *room)
{
    room->len = 0;
    mr_put16(room, (int16_t)key->kind);
    put_string(room, key->group);
    if (key->kind != MR_KEY_GROUP)
        put_string(room, key->name);
    if (key->kind == MR_KEY_OFFSET)
        mr_put32(room, key->index);
    return MR_BYTES(room->data, room->len);
}

static void take_string(struct mr_reader *r, struct mr_buf *room)
{
    size_t len = (size_t)mr_read16(r);
    const uint8_t *text = mr_read_bytes(r, len);
    mr_put_bytes(room, text, text ? len : 0);
    mr_put8(room, 0);
}

bool mr_key_read(struct mr_reader *r, struct mr_key *key, struct mr_buf *room)
{
    room->len = 0;
    key->kind = mr_read16(r);
    take_string(r, room);
    size_t name_at = room->len;
    if (key->kind != MR_KEY_GROUP)
        take_string(r, room);
    key->index = key->kind == MR_KEY_OFFSET ? mr_read32(r) : 0;
    key->group = (const char *)room->data;
    key->name = key->kind == MR_KEY_GROUP ? NULL : key->group + name_at;
    return !r->failed;
}
