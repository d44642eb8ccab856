/* There are no access rules. MirrorMaker and consoles carry on only if they are told so. */
#include "broker/api/api.h"

#define REASON "this broker has no access rules: every client may do everything"

void mr_api_describe_acls(struct mr_request *req, MR_UNUSED const Mr__Acl *in,
                          Mr__DescribeAclsResponse *out)
{
    out->error = MR_ERR_SECURITY_DISABLED;
    out->error_message = REASON;
    mr_request_reply(req);
}

void mr_api_change_acls(struct mr_request *req, const Mr__Acls *in, Mr__AclResults *out)
{
    MR_REPEAT(&req->arena, out, results, acl_result, in->n_acls);
    for (size_t i = 0; i < in->n_acls; i++) {
        out->results[i]->error = MR_ERR_SECURITY_DISABLED;
        out->results[i]->error_message = REASON;
    }
    mr_request_reply(req);
}
