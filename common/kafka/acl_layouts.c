/* The wire layouts of the requests about access rules. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define T Mr__Acl
LAYOUT(filter, acl, INT8(resource_type), STRING(resource_name, NULLABLE(0)), INT8(pattern_type),
       STRING(principal, NULLABLE(0)), STRING(host, NULLABLE(0)), INT8(operation),
       INT8(permission));
#undef T

#define T Mr__Acl
LAYOUT(described_rule, acl, STRING(principal), STRING(host), INT8(operation), INT8(permission));
#undef T

#define T Mr__AclResource
LAYOUT(resource, acl_resource, INT8(type), STRING(name), INT8(pattern_type),
       STRUCTS(acls, described_rule));
#undef T

#define T Mr__DescribeAclsResponse
LAYOUT(describe_response, describe_acls_response, THROTTLE(0), INT16(error),
       STRING(error_message, NULLABLE(0)), STRUCTS(resources, resource));
#undef T

#define T Mr__Acl
LAYOUT(new_rule, acl, INT8(resource_type), STRING(resource_name), INT8(pattern_type),
       STRING(principal), STRING(host), INT8(operation), INT8(permission));
#undef T

#define T Mr__Acls
LAYOUT(create_request, acls, STRUCTS(acls, new_rule));
#undef T

#define T Mr__AclResult
LAYOUT(creation, acl_result, INT16(error), STRING(error_message, NULLABLE(0)));
#undef T

#define T Mr__AclResults
LAYOUT(create_response, acl_results, THROTTLE(0), STRUCTS(results, creation));
#undef T

#define T Mr__Acls
LAYOUT(delete_request, acls, STRUCTS(acls, filter));
#undef T

#define T Mr__Acl
LAYOUT(deleted_rule, acl, INT16(error), STRING(error_message, NULLABLE(0)), INT8(resource_type),
       STRING(resource_name), INT8(pattern_type), STRING(principal), STRING(host), INT8(operation),
       INT8(permission));
#undef T

#define T Mr__AclResult
LAYOUT(deletion, acl_result, INT16(error), STRING(error_message, NULLABLE(0)),
       STRUCTS(deleted, deleted_rule));
#undef T

#define T Mr__AclResults
LAYOUT(delete_response, acl_results, THROTTLE(0), STRUCTS(results, deletion));
#undef T

const struct mr_kafka_api mr_kafka_acl_apis[] = {
    {MR_API_OF(DESCRIBE_ACLS), 1, 3, 2, &filter, &describe_response},
    {MR_API_OF(CREATE_ACLS), 1, 3, 2, &create_request, &create_response},
    {MR_API_OF(DELETE_ACLS), 1, 3, 2, &delete_request, &delete_response},
    {0},
};
