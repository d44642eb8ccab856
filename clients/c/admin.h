/* What the calls about topics (admin.c) and about settings (configs.c) share. */
#pragma once

#include "clients/c/ask.h"

struct mr_admin {
    struct mr_client client;
};

/* A zeroed value for mr_result_free, which takes over the response. */
void *mr_result_new(struct mr_response *response, size_t size);
#define MR_RESULT_NEW(response, type) ((type *)mr_result_new((response), sizeof(type)))

/* Less than ours, so that the broker's account of a delay arrives in time. */
int32_t mr_admin_broker_timeout_ms(const mr_admin *admin);

/* For a request whose answer is only yes or no. Frees the arena that it was built in. */
int mr_admin_command(mr_admin *admin, const struct mr_question *question, struct mr_arena *arena,
                     struct mr_err *err);

MR_MUST_USE int mr_settings_check(const struct mr_setting *settings, size_t count,
                                  struct mr_err *err);
void mr_settings_copy(Mr__ConfigEntry **entries, const struct mr_setting *settings, size_t count);

/* mr_admin_describe_configs, for any kind of handle. */
const struct mr_config_list *mr_ask_configs(struct mr_client *client, enum mr_config_scope scope,
                                            const char *name, struct mr_err *err);

int mr_by_name(const void *a, const void *b);   /* Orders structs that start with their name. */
int mr_by_number(const void *a, const void *b); /* The same, for an int32_t. */
