#include "clients/c/admin.h"

int mr_settings_check(const struct mr_setting *settings, size_t count, struct mr_err *err)
{
    for (size_t i = 0; i < count; i++)
        if (mr_check_text("a setting's name", settings[i].name, err) != MR_OK ||
            (settings[i].op != MR_SETTING_DELETE &&
             mr_check_text("a setting's value", settings[i].value, err) != MR_OK))
            return err->code;
    return MR_OK;
}

void mr_settings_copy(Mr__ConfigEntry **entries, const struct mr_setting *settings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        entries[i]->name = (char *)settings[i].name;
        entries[i]->value = settings[i].op == MR_SETTING_DELETE ? NULL : (char *)settings[i].value;
        entries[i]->operation = (int32_t)settings[i].op;
    }
}

static int judge_configs(MR_UNUSED void *context, void *body, struct mr_err *err)
{
    const Mr__ConfigResults *results = body;
    if (results->n_resources != 1)
        return mr_err_strange_reply(err);
    const Mr__ConfigResource *result = results->resources[0];
    return result->error ? mr_err_from_reply(err, result->error, result->error_message) : MR_OK;
}

/* Names the resource, and aims the question at the broker that knows it. */
static int aim(struct mr_question *question, Mr__ConfigResource *resource,
               enum mr_config_scope scope, const char *name, struct mr_err *err)
{
    enum { KAFKA_TOPIC_RESOURCE = 2, KAFKA_BROKER_RESOURCE = 4 };
    int64_t broker_id = MR_ANY_BROKER;
    if (scope != MR_SCOPE_CLUSTER && mr_check_text("the name", name, err) != MR_OK)
        return mr_err_failed(err);
    if (scope == MR_SCOPE_BROKER && !mr_parse_int(name, 0, INT32_MAX, &broker_id))
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "\"%.100s\" is not a broker's id, which is a number", name);
    mr__config_resource__init(resource);
    resource->type = scope == MR_SCOPE_TOPIC ? KAFKA_TOPIC_RESOURCE : KAFKA_BROKER_RESOURCE;
    if (scope != MR_SCOPE_CLUSTER)
        resource->name = (char *)name;
    question->broker_id = (int32_t)broker_id;
    question->judge = judge_configs;
    return MR_OK;
}

static enum mr_config_origin origin(int32_t source)
{
    return source > 0 && source <= MR_ORIGIN_DEFAULT ? (enum mr_config_origin)source
                                                     : MR_ORIGIN_UNKNOWN;
}

static struct mr_config_info config_info(struct mr_arena *arena, const Mr__ConfigEntry *entry)
{
    struct mr_config_info *synonyms =
        MR_ARENA_NEW(arena, struct mr_config_info, entry->n_synonyms + 1);
    for (size_t i = 0; i < entry->n_synonyms; i++) {
        const Mr__ConfigSynonym *synonym = entry->synonyms[i];
        synonyms[i] = (struct mr_config_info){synonym->name, synonym->value,
                                              .origin = origin(synonym->source)};
    }
    return (struct mr_config_info){entry->name,      entry->value,        origin(entry->source),
                                   entry->read_only, entry->is_sensitive, entry->documentation,
                                   synonyms,         entry->n_synonyms};
}

const struct mr_config_list *mr_ask_configs(struct mr_client *client, enum mr_config_scope scope,
                                            const char *name, struct mr_err *err)
{
    Mr__ConfigResource resource;
    Mr__DescribeConfigsRequest request = MR__DESCRIBE_CONFIGS_REQUEST__INIT;
    request.n_resources = 1;
    request.resources = (Mr__ConfigResource *[]){&resource};
    request.include_synonyms = request.include_documentation = true;
    struct mr_question question = {MR_API_OF(DESCRIBE_CONFIGS), .body = &request};
    if (aim(&question, &resource, scope, name, err) != MR_OK)
        return NULL;
    struct mr_response *response =
        mr_ask(client, &question, client->config.client.api_timeout_ms, err);
    if (!response)
        return NULL;
    const Mr__ConfigResource *found = ((Mr__ConfigResults *)response->body)->resources[0];
    struct mr_config_info *configs =
        MR_ARENA_NEW(&response->arena, struct mr_config_info, found->n_configs + 1);
    for (size_t i = 0; i < found->n_configs; i++)
        configs[i] = config_info(&response->arena, found->configs[i]);
    qsort(configs, found->n_configs, sizeof *configs, mr_by_name);
    struct mr_config_list *list = MR_RESULT_NEW(response, struct mr_config_list);
    *list = (struct mr_config_list){configs, found->n_configs};
    return list;
}

const struct mr_config_list *mr_admin_describe_configs(mr_admin *admin, enum mr_config_scope scope,
                                                       const char *name, struct mr_err *err)
{
    return mr_ask_configs(&admin->client, scope, name, err);
}

int mr_admin_alter_configs(mr_admin *admin, enum mr_config_scope scope, const char *name,
                           const struct mr_setting *changes, size_t count, struct mr_err *err)
{
    Mr__ConfigResource resource;
    Mr__AlterConfigsRequest request = MR__ALTER_CONFIGS_REQUEST__INIT;
    request.n_resources = 1;
    request.resources = (Mr__ConfigResource *[]){&resource};
    struct mr_question question = {MR_API_OF(INCREMENTAL_ALTER_CONFIGS), .body = &request};
    if (mr_settings_check(changes, count, err) != MR_OK ||
        aim(&question, &resource, scope, name, err) != MR_OK)
        return err->code;
    struct mr_arena arena = {0};
    mr_settings_copy(MR_REPEAT(&arena, request.resources[0], configs, config_entry, count), changes,
                     count);
    return mr_admin_command(admin, &question, &arena, err);
}
