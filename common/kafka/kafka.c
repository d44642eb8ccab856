#include "common/kafka/layout.h"

const struct mr_kafka_api *mr_kafka_api(mr_api api)
{
    const struct mr_kafka_api *const tables[] = {mr_kafka_data_apis, mr_kafka_admin_apis,
                                                 mr_kafka_txn_apis,  mr_kafka_group_apis,
                                                 mr_kafka_acl_apis,  mr_kafka_inventory_apis};
    for (size_t i = 0; i < MR_COUNT(tables); i++)
        for (const struct mr_kafka_api *row = tables[i]; row->api; row++)
            if (row->api == api)
                return row;
    return NULL;
}

size_t mr_kafka_frame_size(const uint8_t *header)
{
    return MR_KAFKA_HEADER_BYTES + (size_t)(uint32_t)mr_load32(header);
}

static struct mr_reader frame_reader(const uint8_t *frame)
{
    return mr_reader(frame + MR_KAFKA_HEADER_BYTES, (uint32_t)mr_load32(frame));
}

static struct mr_kafka_dialect dialect_of(const struct mr_kafka_api *api, int version)
{
    return (struct mr_kafka_dialect){version, version >= api->first_flexible_version};
}

/* A client must be able to read this one before it knows what the broker speaks. */
static bool response_header_has_tags(const struct mr_kafka_api *api, int version)
{
    return dialect_of(api, version).flexible && api->api != MR_API_OF(API_VERSIONS);
}

struct frame_start {
    size_t at, size_before;
};

static struct frame_start begin_frame(struct mr_out *out)
{
    mr_buf_extend(&out->bytes, MR_KAFKA_HEADER_BYTES);
    return (struct frame_start){out->bytes.len - MR_KAFKA_HEADER_BYTES, mr_out_size(out)};
}

static void end_frame(struct mr_out *out, struct frame_start start)
{
    mr_store32(out->bytes.data + start.at, (int32_t)(mr_out_size(out) - start.size_before));
}

void mr_kafka_write_request(struct mr_out *out, const struct mr_envelope *request)
{
    const struct mr_kafka_api *api = mr_kafka_api(request->api);
    struct mr_kafka_dialect dialect = dialect_of(api, request->kafka_version);
    size_t id_len = request->client_id ? strnlen(request->client_id, MR_STRING_MAX_BYTES) : 0;
    struct frame_start start = begin_frame(out);
    mr_put16(&out->bytes, (int16_t)(request->api - MR_API_FIRST));
    mr_put16(&out->bytes, (int16_t)dialect.version);
    mr_put32(&out->bytes, request->id);
    mr_put16(&out->bytes, (int16_t)id_len);
    mr_put_bytes(&out->bytes, request->client_id, id_len);
    if (dialect.flexible)
        mr_put8(&out->bytes, 0);
    mr_kafka_encode(out, dialect, api->request, request->body);
    end_frame(out, start);
}

void mr_kafka_write_response(struct mr_out *out, const struct mr_envelope *response)
{
    const struct mr_kafka_api *api = mr_kafka_api(response->api);
    int version = response->kafka_version > api->max_version ? 0 : response->kafka_version;
    struct frame_start start = begin_frame(out);
    mr_put32(&out->bytes, response->id);
    if (response_header_has_tags(api, version))
        mr_put8(&out->bytes, 0);
    mr_kafka_encode(out, dialect_of(api, version), api->response, response->body);
    end_frame(out, start);
}

int mr_kafka_read_request(struct mr_decoding to, const uint8_t *frame, struct mr_envelope *request,
                          struct mr_err *err)
{
    struct mr_reader r = frame_reader(frame);
    int key = mr_read16(&r), version = mr_read16(&r);
    *request = (struct mr_envelope){
        .api = (mr_api)(MR_API_FIRST + key), .id = mr_read32(&r), .kafka_version = version};
    if (r.failed)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "the frame is too short for a request");
    const struct mr_kafka_api *api = mr_kafka_api(request->api);
    if (!api)
        return mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION, "Kafka's API key %d is not served", key);
    if (request->api == MR_API_OF(API_VERSIONS) && version > api->max_version) {
        request->body = mr_message_new(to.arena, api->request->type);
        return MR_OK;
    }
    if (version < api->min_version || version > api->max_version)
        return mr_err_set(
            err, MR_ERR_UNSUPPORTED_VERSION, "%s version %d is not served; use %d to %d",
            api->request->type->short_name, version, api->min_version, api->max_version);

    int16_t id_len = mr_read16(&r);
    const uint8_t *id = id_len > 0 ? mr_read_bytes(&r, (size_t)id_len) : NULL;
    request->client_id = id ? mr_arena_copy(to.arena, id, (size_t)id_len) : NULL;
    struct mr_kafka_dialect dialect = dialect_of(api, version);
    if (dialect.flexible)
        mr_kafka_skip_tags(&r);
    return mr_kafka_decode(to, &r, dialect, api->request, &request->body, err);
}

int mr_kafka_read_response(struct mr_decoding to, const uint8_t *frame,
                           struct mr_envelope *response, struct mr_err *err)
{
    const struct mr_kafka_api *api = mr_kafka_api(response->api);
    struct mr_reader r = frame_reader(frame);
    response->id = mr_read32(&r);
    if (response_header_has_tags(api, response->kafka_version))
        mr_kafka_skip_tags(&r);
    return mr_kafka_decode(to, &r, dialect_of(api, response->kafka_version), api->response,
                           &response->body, err);
}
