/* Which of a broker's addresses a client is told. */
#include "broker/api/api.h"
#include "common/net/interfaces.h"

/* The client has just reached this machine at one address, so that one works for any broker here,
 * and one on its subnet is the best guess for a broker elsewhere. */
static void choose_host(const struct mr_request *req, const struct mr_image *image,
                        const struct mr_broker_info *broker, struct mr_address *address)
{
    const struct mr_broker_info *self = mr_image_broker(image, (int32_t)mr_config_of(req)->id);
    const struct mr_ip *local = &mr_request_origin(req)->local;
    bool lacks_family = strchr(local->text, ':') && strcmp(address->host, "0.0.0.0") == 0;
    struct mr_ip neighbour;
    const char *host = broker->own_host;
    if (!lacks_family && self && strcmp(self->own_host, broker->own_host) == 0)
        host = local->text;
    else if (!lacks_family && mr_interfaces_find_neighbour(broker->interfaces, local, &neighbour))
        host = neighbour.text;
    snprintf(address->host, sizeof address->host, "%s", host);
}

bool mr_api_next_endpoint(const struct mr_request *req, const struct mr_image *image,
                          const struct mr_broker_info *broker, const char **list,
                          struct mr_endpoint *endpoint)
{
    if (!mr_endpoint_next(list, 0, endpoint, &(struct mr_err){0}))
        return false;
    if (mr_address_is_wildcard(&endpoint->address))
        choose_host(req, image, broker, &endpoint->address);
    return true;
}

bool mr_api_broker_address(const struct mr_request *req, const struct mr_image *image, int32_t id,
                           struct mr_address *address)
{
    const struct mr_broker_info *broker = mr_image_broker(image, id);
    if (!broker)
        return false;
    struct mr_endpoint endpoint;
    for (const char *list = broker->endpoints;
         mr_api_next_endpoint(req, image, broker, &list, &endpoint);) {
        if (strcmp(endpoint.name, mr_request_origin(req)->listener) == 0) {
            *address = endpoint.address;
            return true;
        }
    }
    return false;
}
