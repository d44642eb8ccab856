/* Calls from one loop to any broker of the cluster, this one included, over connections that are
 * opened when first needed. A request proves itself by carrying the image's secret. */
#pragma once

#include "common/metadata/image.h"
#include "common/rpc/channel.h"

struct mr_mesh;

struct mr_mesh *mr_mesh_new(struct mr_loop *loop, struct mr_pool *pool);
/* Fails the calls to processes that are no longer live. NULL fails all, now and later; free it
 * after that, once the loop has drained. */
void mr_mesh_update(struct mr_mesh *mesh, const struct mr_image *image);
void mr_mesh_free(struct mr_mesh *mesh);

/* Tries once, for a few seconds. The body must live until on_reply, which runs exactly once and
 * never inside this call. */
void mr_mesh_call(struct mr_mesh *mesh, const struct mr_image *image, int32_t broker_id, mr_api api,
                  void *body, mr_reply_fn *on_reply, void *context);
