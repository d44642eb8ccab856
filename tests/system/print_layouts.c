/* Prints the tables of Kafka's wire layouts as JSON, for test_kafka_layouts.py. */
#include <stdio.h>

#include "common/kafka/layout.h"

static const char *const type_names[] = {
    [MR_KAFKA_BOOL] = "bool",         [MR_KAFKA_INT8] = "int8",     [MR_KAFKA_INT16] = "int16",
    [MR_KAFKA_INT32] = "int32",       [MR_KAFKA_INT64] = "int64",   [MR_KAFKA_UUID] = "uuid",
    [MR_KAFKA_STRING] = "string",     [MR_KAFKA_BYTES] = "bytes",   [MR_KAFKA_RECORDS] = "records",
    [MR_KAFKA_RAW_STRING] = "string", [MR_KAFKA_STRUCT] = "struct",
};

/* What the member holds after reading a version that lacks the field. */
static void print_default(const struct mr_kafka_field *f, const void *blank)
{
    if (f->count || f->type > MR_KAFKA_STRING || f->type == MR_KAFKA_UUID)
        return;
    if (f->type == MR_KAFKA_STRING) {
        const char *text = f->member ? MR_MEMBER(char *, blank, f->member) : NULL;
        printf(text ? ", \"default\": \"%s\"" : ", \"default\": null", text);
    } else if (f->member) {
        printf(", \"default\": %" PRId64, f->type == MR_KAFKA_INT64
                                              ? MR_MEMBER(int64_t, blank, f->member)
                                              : MR_MEMBER(int32_t, blank, f->member));
    }
}

static void print_layout(const struct mr_kafka_layout *layout)
{
    struct mr_arena arena = {0};
    const void *blank = mr_message_new(&arena, layout->type);
    putchar('[');
    for (const struct mr_kafka_field *f = layout->fields; f->name; f++) {
        printf("%s{\"name\": \"%s\", \"type\": \"%s\", \"since\": %d, \"before\": %d, "
               "\"nullable_since\": %d, \"is_array\": %d, \"is_bare\": %d, \"constant\": %d",
               f == layout->fields ? "" : ",\n", f->name, type_names[f->type], f->since,
               f->before ? f->before : INT16_MAX, f->nullable ? f->nullable_since : INT16_MAX,
               f->count && !f->single, f->bare, f->constant);
        if (f->tagged)
            printf(", \"tag\": %" PRIu32, f->tag);
        print_default(f, blank);
        if (f->element) {
            printf(", \"fields\": ");
            print_layout(f->element);
        }
        putchar('}');
    }
    putchar(']');
    mr_arena_free(&arena);
}

int main(void)
{
    const char *gap = "[";
    for (int key = 0; key <= INT16_MAX; key++) {
        const struct mr_kafka_api *api = mr_kafka_api((mr_api)(MR_API_FIRST + key));
        if (!api)
            continue;
        printf("%s{\"key\": %d, \"low\": %d, \"high\": %d, \"flexible\": %d, \"Request\": ", gap,
               key, api->min_version, api->max_version, api->first_flexible_version);
        print_layout(api->request);
        printf(", \"Response\": ");
        print_layout(api->response);
        putchar('}');
        gap = ",\n";
    }
    puts("]");
    return fflush(stdout) != 0;
}
