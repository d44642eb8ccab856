/* The copy of the cluster's metadata that each broker keeps, from which a lost ZooKeeper is
 * rebuilt.
 *
 *     "millrace cluster-metadata 1\n" | CRC of the rest (4) | a packed snapshot */
#pragma once

#include "common/metadata/image.h"

#define MR_COPY_FILE "cluster-metadata"

MR_MUST_USE int mr_copy_store(int dir_fd, const struct mr_image *image, struct mr_err *err);
/* Sets *out, which shares nothing with any other image, only on success. */
MR_MUST_USE int mr_copy_load(int dir_fd, const char *path, const struct mr_image **out,
                             struct mr_err *err);
