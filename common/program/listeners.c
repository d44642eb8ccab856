#include "common/program/listeners.h"

#include <stdio.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define bad_setting(err, ...) mr_err_set((err), MR_ERR_INVALID_CONFIG, __VA_ARGS__)

struct role {
    const char *default_name;
    int default_port;
};

static bool is_word(const char *text, const char *stops, const char *word)
{
    text += strspn(text, BLANKS);
    size_t len = strlen(word);
    return strncasecmp(text, word, len) == 0 &&
           strchr(stops, text[len + strspn(text + len, BLANKS)]);
}

/* The item of a list with commas that has the word before one of the stops, or NULL. */
static const char *find_item(const char *list, const char *stops, const char *word)
{
    for (; list && *(list += strspn(list, "," BLANKS)); list += strcspn(list, ","))
        if (is_word(list, stops, word))
            return list;
    return NULL;
}

static bool is_for_controller(const struct mr_listener_settings *settings, const char *name)
{
    return settings->controller_names ? find_item(settings->controller_names, ",", name) != NULL
                                      : strcmp(name, "CONTROLLER") == 0;
}

static bool is_secured(const char *protocol)
{
    return is_word(protocol, ",", "SSL") || is_word(protocol, ",", "SASL_PLAINTEXT") ||
           is_word(protocol, ",", "SASL_SSL");
}

static int check_protocol_map(const char *map, struct mr_err *err)
{
    for (; map && *(map += strspn(map, "," BLANKS)); map += strcspn(map, ",")) {
        const char *colon = map + strcspn(map, ":,");
        size_t len = strcspn(map, ",");
        if (*colon != ':' || !(is_word(colon + 1, ",", "PLAINTEXT") || is_secured(colon + 1)))
            return bad_setting(err,
                               "listener.security.protocol.map has \"%.*s\"; write NAME:PROTOCOL, "
                               "as in INSIDE:PLAINTEXT",
                               (int)MR_MIN(len, 100), map);
    }
    return MR_OK;
}

static int check_protocol(const struct mr_listener_settings *settings, const char *setting,
                          const char *name, struct mr_err *err)
{
    const char *pair = find_item(settings->protocols, ":", name);
    const char *protocol = pair ? strchr(pair, ':') + 1 : name;
    if (is_secured(protocol))
        return bad_setting(err,
                           "%s: the listener %s asks for TLS or SASL, which this version lacks; "
                           "use PLAINTEXT on a network that you trust",
                           pair ? "listener.security.protocol.map" : setting, name);
    if (!is_word(protocol, ",", "PLAINTEXT") && strcmp(name, "CONTROLLER") != 0 &&
        !is_for_controller(settings, name))
        return bad_setting(err,
                           "%s: the listener %s has no protocol; add %s:PLAINTEXT to "
                           "listener.security.protocol.map",
                           setting, name, name);
    return MR_OK;
}

static struct mr_listener_plan *find_plan(struct mr_listener_plans *plans, const char *name)
{
    for (size_t i = 0; i < plans->count; i++)
        if (strcasecmp(plans->items[i].bound.name, name) == 0)
            return &plans->items[i];
    return NULL;
}

/* As in Kafka, only an address of IPv4 and one of IPv6 may share a port. */
static bool clash(const struct mr_address *a, const struct mr_address *b)
{
    const struct mr_address *v6 = strchr(a->host, ':') ? a : b, *v4 = v6 == a ? b : a;
    return a->port && a->port == b->port &&
           !(strchr(v6->host, ':') && !mr_address_is_wildcard(v6) && *v4->host &&
             !v4->host[strspn(v4->host, "0123456789.")]);
}

/* Reads either list, as what to bind. */
static int read_list(const struct mr_listener_settings *settings, const char *setting,
                     const char *list, struct role role, struct mr_listener_plans *plans,
                     struct mr_err *err)
{
    plans->count = 0;
    for (struct mr_endpoint next; mr_endpoint_next(&list, role.default_port, &next, err);) {
        if (!*next.name)
            snprintf(next.name, sizeof next.name, "%s", role.default_name);
        if (check_protocol(settings, setting, next.name, err) != MR_OK)
            return err->code;
        if (find_plan(plans, next.name))
            return bad_setting(err,
                               "%s has two listeners named %s; give each a name of its own, as in "
                               "INSIDE://:9092,OUTSIDE://:9094",
                               setting, next.name);
        if (plans->count == MR_MAX_LISTENERS)
            return bad_setting(err, "%s has over %d listeners", setting, MR_MAX_LISTENERS);
        struct mr_listener_plan *plan = &plans->items[plans->count++];
        *plan = (struct mr_listener_plan){next, next.address};
        plan->advertised.port = 0;
    }
    return err->code == MR_OK ? MR_OK : mr_err_wrap(err, "%s", setting);
}

static int read_plans(const struct mr_listener_settings *settings, struct role role,
                      struct mr_listener_plans *plans, struct mr_err *err)
{
    struct mr_listener_plans told;
    if (check_protocol_map(settings->protocols, err) != MR_OK ||
        read_list(settings, "listeners", settings->listeners, role, plans, err) != MR_OK ||
        read_list(settings, "advertised.listeners",
                  settings->advertised ? settings->advertised : "",
                  (struct role){role.default_name, 0}, &told, err) != MR_OK)
        return mr_err_failed(err);
    for (size_t i = 0; i < told.count; i++) {
        const struct mr_endpoint *endpoint = &told.items[i].bound;
        struct mr_listener_plan *plan = find_plan(plans, endpoint->name);
        if (!plan && is_for_controller(settings, endpoint->name))
            continue;
        if (!plan)
            return bad_setting(err,
                               "advertised.listeners names %s, which is not in listeners (%.200s); "
                               "use the same names in both",
                               endpoint->name, settings->listeners);
        if (!mr_address_is_wildcard(&endpoint->address))
            plan->advertised = endpoint->address;
        plan->advertised.port = endpoint->address.port;
    }
    return MR_OK;
}

static int put_inter_broker_first(const struct mr_listener_settings *settings,
                                  struct mr_listener_plans *plans, struct mr_err *err)
{
    const char *name = settings->inter_broker_name;
    bool is_named = name && *name;
    struct mr_listener_plan *found = find_plan(plans, is_named ? name : "PLAINTEXT");
    if (!found && is_named)
        return bad_setting(err,
                           "inter.broker.listener.name is \"%.100s\", which is not a broker's "
                           "listener in listeners (%.200s)",
                           name, settings->listeners);
    if (!found && plans->count > 1)
        return bad_setting(err, "listeners has several names; set inter.broker.listener.name to "
                                "the one that brokers should use between themselves");
    if (found) {
        struct mr_listener_plan first = *found;
        memmove(plans->items + 1, plans->items, (size_t)(found - plans->items) * sizeof first);
        plans->items[0] = first;
    }
    return MR_OK;
}

int mr_listeners_for_broker(const struct mr_listener_settings *settings,
                            struct mr_listener_plans *plans, struct mr_err *err)
{
    if (read_plans(settings, (struct role){"PLAINTEXT", 9092}, plans, err) != MR_OK)
        return err->code;
    size_t count = 0;
    for (size_t i = 0; i < plans->count; i++) {
        const struct mr_endpoint *next = &plans->items[i].bound;
        if (is_for_controller(settings, next->name))
            continue;
        for (size_t j = 0; j < count; j++)
            if (clash(&plans->items[j].bound.address, &next->address))
                return bad_setting(err, "listeners gives port %d to both %s and %s; change one",
                                   next->address.port, plans->items[j].bound.name, next->name);
        plans->items[count++] = plans->items[i];
    }
    plans->count = count;
    if (!count)
        return bad_setting(err, "listeners has none for clients; add one, as in PLAINTEXT://:9092");
    return put_inter_broker_first(settings, plans, err);
}

int mr_listener_for_controller(const struct mr_listener_settings *settings,
                               struct mr_listener_plan *plan, struct mr_err *err)
{
    struct mr_listener_plans plans;
    if (read_plans(settings, (struct role){"CONTROLLER", 9093}, &plans, err) != MR_OK)
        return err->code;
    for (size_t i = 0; i < plans.count; i++) {
        *plan = plans.items[i];
        if (plans.count == 1 || is_for_controller(settings, plan->bound.name))
            return MR_OK;
    }
    return bad_setting(err, "listeners must have one HOST:PORT for the controller, or name it "
                            "among several, as in CONTROLLER://:9093");
}
