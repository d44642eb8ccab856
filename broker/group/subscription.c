#include "broker/group/subscription.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/err.h"
#include "common/base/say.h"
#include "common/metadata/internal.h"

static pcre2_code *compile(const char *pattern, struct mr_err *err)
{
    int cause;
    PCRE2_SIZE at;
    /* With short cuts, the name that a new pattern is tried on would not show what it costs. */
    uint32_t options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_NO_START_OPTIMIZE;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &cause, &at, NULL);
    PCRE2_UCHAR text[128] = "it refers back to a group";
    uint32_t references = 0;
    if (code)
        pcre2_pattern_info(code, PCRE2_INFO_BACKREFMAX, &references);
    else
        pcre2_get_error_message(cause, text, sizeof text);
    if (code && !references)
        return code;
    pcre2_code_free(code);
    mr_err_format(err, MR_ERR_INVALID_REGULAR_EXPRESSION, "the pattern \"%.249s\" is not valid: %s",
                  pattern, text);
    return NULL;
}

/* The automaton never backtracks, but its time grows with the square of the ways that it follows at
 * once, and with each look-around within another. It runs on the loop, so both have limits. */
enum { MAX_WAYS = 1000, INTS_A_WAY = 6, MAX_LOOK_AROUNDS = 2000 };

static int match(const pcre2_code *code, const char *name)
{
    int workspace[MAX_WAYS * INTS_A_WAY];
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(limits, MAX_LOOK_AROUNDS);
    int rc = pcre2_dfa_match(code, (PCRE2_SPTR)name, strlen(name), 0, 0, data, limits, workspace,
                             MR_COUNT(workspace));
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    return rc;
}

int mr_pattern_check(const char *pattern, struct mr_err *err)
{
    pcre2_code *code = compile(pattern, err);
    if (!code)
        return err->code;
    int rc = match(code, "a-topic.with_a-name.of_the-usual.kind-0123456789");
    pcre2_code_free(code);
    if (rc < PCRE2_ERROR_NOMATCH)
        return mr_err_set(err, MR_ERR_INVALID_REGULAR_EXPRESSION,
                          "the pattern \"%.249s\" is too complex; simplify it, or name the topics",
                          pattern);
    return MR_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void mr_subscription_sort(char **names, size_t *count)
{
    size_t kept = 0;
    if (*count)
        qsort(names, *count, sizeof *names, compare_names);
    for (size_t i = 0; i < *count; i++)
        if (!kept || strcmp(names[kept - 1], names[i]) != 0)
            names[kept++] = names[i];
    *count = kept;
}

bool mr_subscription_equal(const Mr__MemberRecord *a, const Mr__MemberRecord *b)
{
    bool is_equal = a->n_topics == b->n_topics &&
                    strcmp(a->pattern ? a->pattern : "", b->pattern ? b->pattern : "") == 0;
    for (size_t i = 0; is_equal && i < a->n_topics; i++)
        is_equal = strcmp(a->topics[i], b->topics[i]) == 0;
    return is_equal;
}

/* Were internal topics matched, each commit would be one more record to read and commit. */
static void add_matches(const Mr__MemberRecord *record, const pcre2_code *code,
                        const struct mr_image *image, struct mr_bid *bid)
{
    const char *undecided = NULL;
    for (size_t i = 0; i < image->topic_count; i++) {
        const char *name = image->topics[i]->name;
        bool is_named = record->n_topics && bsearch(&name, record->topics, record->n_topics,
                                                    sizeof name, compare_names);
        int rc = is_named                     ? 0
                 : mr_topic_is_internal(name) ? PCRE2_ERROR_NOMATCH
                                              : match(code, name);
        if (rc >= 0)
            MR_PUSH(bid->topics, bid->topic_count, i);
        if (rc < PCRE2_ERROR_NOMATCH)
            undecided = name;
    }
    if (undecided)
        mr_warn("the pattern \"%.249s\" is too complex for names such as %s, which it leaves out",
                record->pattern, undecided);
}

void mr_subscription_resolve(const Mr__MemberRecord *record, const struct mr_image *image,
                             struct mr_bid *bid)
{
    pcre2_code *code =
        record->pattern && *record->pattern ? compile(record->pattern, &(struct mr_err){0}) : NULL;
    bid->topic_count = 0;
    if (code)
        add_matches(record, code, image, bid);
    for (size_t i = 0; !code && i < record->n_topics; i++) {
        ptrdiff_t at = mr_image_find_topic(image, record->topics[i]);
        if (at >= 0)
            MR_PUSH(bid->topics, bid->topic_count, (size_t)at);
    }
    pcre2_code_free(code);
}
