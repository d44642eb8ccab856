#include "common/program/environment.h"

#include <ctype.h>
#include <fnmatch.h>
#include <unistd.h>

#include "common/net/endpoint.h"
#include "common/program/kafka_keys.h"

#define PREFIX "KAFKA_"
#define BITNAMI_PREFIX "KAFKA_CFG_"
enum { MAX_TYPO_EDITS = 2, SHORTEST_TYPO = 8 };

/* What Kubernetes and Docker's links set for each service whose name starts with "kafka". */
static const char *const service_links[] = {"KAFKA*_SERVICE_HOST=*", "KAFKA*_SERVICE_PORT*",
                                            "KAFKA*_PORT=*://*", "KAFKA*_PORT_[0-9]*_[TUS]*"};

static bool is_service_link(const char *assignment)
{
    for (size_t i = 0; i < MR_COUNT(service_links); i++)
        if (fnmatch(service_links[i], assignment, 0) == 0)
            return true;
    return false;
}

/* One underscore is a dot, two are an underscore and three are a dash. */
static char *key_of(const char *name, struct mr_arena *arena)
{
    char *key = mr_arena_strdup(arena, name), *out = key;
    while (*name) {
        size_t run = strspn(name, "_");
        *out++ = (char)(run ? "._-"[MR_MIN(run, 3) - 1] : tolower((uint8_t)*name));
        name += MR_MAX(run, 1);
    }
    *out = '\0';
    return key;
}

static int take(struct mr_setup *setup, const char *variable, const char *key, const char *value,
                struct mr_err *err)
{
    if (mr_setup_set(setup, key, value, variable, err) != MR_OK)
        return mr_err_wrap(err, "%s", variable);
    return MR_OK;
}

static int read_variable(struct mr_setup *setup, const char *variable, const char *key,
                         const char *value, struct mr_err *err)
{
    enum mr_kafka_key kind = mr_kafka_key_kind(key, value);
    bool is_ours = mr_setup_knows(setup, key);
    if (!setup->program->is_broker) {
        /* The variables describe the broker beside it, which reports on the rest. */
        bool is_wanted = is_ours ? !strstr(key, "listener") : kind == MR_KAFKA_KEY_SECURITY;
        return is_wanted ? take(setup, variable, key, value, err) : MR_OK;
    }
    if (is_ours || kind == MR_KAFKA_KEY_SECURITY ||
        (kind == MR_KAFKA_KEY_UNKNOWN && strlen(key) >= SHORTEST_TYPO &&
         mr_edit_distance(key, mr_setup_nearest(setup, key)) <= MAX_TYPO_EDITS))
        return take(setup, variable, key, value, err);
    if (!mr_kafka_key_is_old_address(key))
        mr_setup_ignore(setup, variable);
    return MR_OK;
}

struct variable {
    const char *name, *value; /* The value is NULL if it is unset or empty. */
};

static struct variable look_up(struct mr_setup *setup, const char *suffix)
{
    static const char *const prefixes[] = {BITNAMI_PREFIX, PREFIX};
    for (size_t i = 0; i < MR_COUNT(prefixes); i++) {
        const char *name = mr_arena_printf(setup->arena, "%s%s", prefixes[i], suffix);
        const char *value = getenv(name);
        if (value && *value &&
            !is_service_link(mr_arena_printf(setup->arena, "%s=%s", name, value)))
            return (struct variable){name, value};
    }
    return (struct variable){0};
}

/* Kafka 2's way to give one listener, which wurstmeister's image made common. */
static int take_host_and_port(struct mr_setup *setup, const char *key, const char *host_suffix,
                              const char *port_suffix, struct mr_err *err)
{
    struct variable host = look_up(setup, host_suffix), port = look_up(setup, port_suffix);
    if (mr_setup_was_given(setup, key) || (!host.value && !port.value))
        return MR_OK;
    if (port.value && !mr_parse_int(port.value, 0, 65535, &(int64_t){0}))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s must be a port up to 65535, not \"%.100s\"", port.name, port.value);
    const char *name = host.value ? host.value : "";
    bool is_v6 = strchr(name, ':') && *name != '[';
    return take(setup, host.value ? host.name : port.name, key,
                mr_arena_printf(setup->arena, "%s%s%s%s%s", is_v6 ? "[" : "", name,
                                is_v6 ? "]" : "", port.value ? ":" : "",
                                port.value ? port.value : ""),
                err);
}

/* Confluent's image listens on every interface at each advertised port. Bitnami's does not. */
static int listen_where_advertised(struct mr_setup *setup, struct mr_err *err)
{
    static const char variable[] = PREFIX "ADVERTISED_LISTENERS";
    const char *list = getenv(variable), *listeners = "";
    if (!list || mr_setup_was_given(setup, "listeners"))
        return MR_OK;
    for (struct mr_endpoint next; mr_endpoint_next(&list, 9092, &next, err);)
        listeners = mr_arena_printf(setup->arena, "%s%s%s://:%d", listeners, *listeners ? "," : "",
                                    *next.name ? next.name : "PLAINTEXT", next.address.port);
    if (err->code != MR_OK)
        return mr_err_wrap(err, "%s", variable);
    return *listeners ? take(setup, variable, "listeners", listeners, err) : MR_OK;
}

int mr_environment_read(struct mr_setup *setup, struct mr_err *err)
{
    for (int wants_bitnami = 0; wants_bitnami < 2; wants_bitnami++) {
        const char *prefix = wants_bitnami ? BITNAMI_PREFIX : PREFIX;
        for (char **each = environ; *each; each++) {
            const char *equals = strchr(*each, '=');
            bool is_bitnami = strncmp(*each, BITNAMI_PREFIX, strlen(BITNAMI_PREFIX)) == 0;
            if (strncmp(*each, PREFIX, strlen(PREFIX)) != 0 || is_bitnami != wants_bitnami ||
                !equals || !equals[1] || is_service_link(*each))
                continue;
            const char *name = mr_arena_copy(setup->arena, *each, (size_t)(equals - *each));
            if (read_variable(setup, name, key_of(name + strlen(prefix), setup->arena), equals + 1,
                              err) != MR_OK)
                return err->code;
        }
    }
    if (setup->program->is_broker &&
        (listen_where_advertised(setup, err) != MR_OK ||
         take_host_and_port(setup, "listeners", "HOST_NAME", "PORT", err) != MR_OK ||
         take_host_and_port(setup, "advertised.listeners", "ADVERTISED_HOST_NAME",
                            "ADVERTISED_PORT", err) != MR_OK))
        return mr_err_failed(err);
    return MR_OK;
}

/* Each node of a quorum, run alone, would look well and share nothing with the others. */
static const char *sign_of_kraft_cluster(struct mr_setup *setup)
{
    static const char *const quorums[] = {"CONTROLLER_QUORUM_VOTERS",
                                          "CONTROLLER_QUORUM_BOOTSTRAP_SERVERS"};
    for (size_t i = 0; i < MR_COUNT(quorums); i++) {
        struct variable quorum = look_up(setup, quorums[i]);
        if (quorum.value && strchr(quorum.value, ','))
            return quorum.name;
    }
    struct variable roles = look_up(setup, "PROCESS_ROLES");
    return roles.value && !strchr(roles.value, ',') ? roles.name : NULL;
}

int mr_environment_finish(struct mr_setup *setup, struct mr_err *err)
{
    for (const char *const *pair = setup->program->environment_defaults; *pair; pair += 2)
        if (!mr_setup_was_given(setup, pair[0]))
            MR_ASSERT(mr_setup_set(setup, pair[0], pair[1], NULL, err) == MR_OK);
    if (!setup->program->is_broker || mr_setup_was_given(setup, "zookeeper.connect") ||
        mr_setup_was_given(setup, "standalone"))
        return MR_OK;
    const char *sign = sign_of_kraft_cluster(setup);
    if (sign)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s describes a KRaft cluster of several nodes, but Millrace keeps a "
                          "cluster in ZooKeeper; set KAFKA_ZOOKEEPER_CONNECT",
                          sign);
    return mr_setup_set(setup, "standalone", "true", NULL, err);
}
