#include "common/metadata/copy.h"

#include "common/base/file.h"
#include "common/metadata/change.h"

#define KIND "millrace " MR_COPY_FILE " "
#define HEADING KIND "1\n"
enum { HEADING_BYTES = sizeof HEADING - 1, SNAPSHOT_AT = HEADING_BYTES + 4 };

static int32_t snapshot_crc(const struct mr_buf *file)
{
    return (int32_t)mr_crc32c(0, file->data + SNAPSHOT_AT, file->len - SNAPSHOT_AT);
}

int mr_copy_store(int dir_fd, const struct mr_image *image, struct mr_err *err)
{
    struct mr_buf file = {0};
    memcpy(mr_buf_extend(&file, SNAPSHOT_AT), HEADING, HEADING_BYTES);
    mr_image_pack(image, &file);
    mr_store32(file.data + HEADING_BYTES, snapshot_crc(&file));
    int rc = mr_file_replace(dir_fd, MR_COPY_FILE, file.data, file.len, err);
    mr_buf_free(&file);
    return rc;
}

static int unpack(const struct mr_buf *file, const struct mr_image **out, struct mr_err *err)
{
    if (file->len <= SNAPSHOT_AT || memcmp(file->data, KIND, strlen(KIND)) != 0)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "it is not a " MR_COPY_FILE " file");
    if (memcmp(file->data, HEADING, HEADING_BYTES) != 0)
        return mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION, "it has a newer version's format");
    if (mr_load32(file->data + HEADING_BYTES) != snapshot_crc(file))
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "it is damaged");
    struct mr_image *empty = mr_image_new();
    int rc = mr_image_replay(empty, MR_BYTES(file->data + SNAPSHOT_AT, file->len - SNAPSHOT_AT),
                             out, err);
    mr_image_release(empty);
    return rc;
}

int mr_copy_load(int dir_fd, const char *path, const struct mr_image **out, struct mr_err *err)
{
    struct mr_buf file = {0};
    int rc = mr_file_read_all(dir_fd, path, 1 << 30, &file, err);
    if (rc == MR_OK && unpack(&file, out, err) != MR_OK)
        rc = mr_err_wrap(err, "%s", path);
    mr_buf_free(&file);
    return rc;
}
