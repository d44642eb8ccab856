#include "common/zk/settings.h"

#include <ctype.h>
#include <fcntl.h>

#include "common/base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { MAX_FILE_BYTES = 4096 };

/* Takes off what an editor adds. */
static void trim(struct mr_buf *text)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t start = text->len >= mark && !memcmp(text->data, BYTE_ORDER_MARK, mark) ? mark : 0;
    while (start < text->len && isspace(text->data[start]))
        start++;
    while (text->len > start && isspace(text->data[text->len - 1]))
        text->len--;
    text->len -= start;
    memmove(text->data, text->data + start, text->len);
}

static bool is_well_formed(const struct mr_buf *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (iscntrl(text->data[i]))
            return false;
    const uint8_t *colon = text->len ? memchr(text->data, ':', text->len) : NULL;
    return colon && colon > text->data && colon < text->data + text->len - 1;
}

int mr_zk_credential_read(const struct mr_zk_settings *settings, struct mr_buf *out,
                          struct mr_err *err)
{
    if (settings->credential && settings->credential_file)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "give zookeeper.credential or zookeeper.credential.file, not both");
    if (settings->credential) {
        mr_put_bytes(out, settings->credential, strlen(settings->credential));
        if (!is_well_formed(out))
            return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                              "zookeeper.credential must have the form USER:PASSWORD");
    } else if (settings->credential_file) {
        if (mr_file_read_all(AT_FDCWD, settings->credential_file, MAX_FILE_BYTES, out, err) !=
            MR_OK)
            return mr_err_wrap(err, "zookeeper.credential.file");
        trim(out);
        if (!is_well_formed(out))
            return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                              "zookeeper.credential.file: %s must hold one line, USER:PASSWORD, in "
                              "UTF-8",
                              settings->credential_file);
    }
    return MR_OK;
}
