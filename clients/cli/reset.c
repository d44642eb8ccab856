#include "clients/cli/reset.h"

#include <fcntl.h>

#include "common/base/file.h"

int mr_reset_read_file(struct mr_cli *cli, const char *path, struct mr_reset_job *job,
                       struct mr_err *err)
{
    struct mr_buf text = {0};
    int rc = mr_file_read_all(AT_FDCWD, path, 64 * MR_MIB, &text, err);
    if (rc == MR_OK && mr_plan_parse(MR_BYTES(text.data, text.len), &cli->arena, &job->rows,
                                     &job->row_count, err) != MR_OK)
        rc = mr_err_wrap(err, "%s", path);
    mr_buf_free(&text);
    job->kind = MR_FROM_FILE;
    return rc;
}

/* The rows are sorted by group, and there may be as many groups to reset. */
static size_t first_row_of(const struct mr_reset_job *job, const char *group)
{
    size_t low = 0, high = job->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (job->rows[middle].group && strcmp(job->rows[middle].group, group) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int choose_places(struct mr_cli *cli, const struct mr_reset_job *job,
                         const struct mr_standing *group, struct mr_places *places,
                         struct mr_err *err)
{
    for (size_t i = first_row_of(job, group->info->name); i < job->row_count; i++) {
        const struct mr_plan_row *row = &job->rows[i];
        if (row->group && strcmp(row->group, group->info->name) != 0)
            break;
        MR_PUSH(places->items, places->count,
                (struct mr_place){row->topic, row->partition, .offset = row->offset});
    }
    if (job->kind == MR_FROM_FILE)
        return MR_OK;
    for (size_t i = 0; !job->topics.count && i < group->count; i++)
        MR_PUSH(places->items, places->count,
                (struct mr_place){group->rows[i].topic, .partition = group->rows[i].partition});
    return mr_places_add_words(cli, places, job->topics, err);
}

static int aim(const struct mr_reset_job *job, struct mr_move *move, struct mr_err *err)
{
    switch (job->kind) {
    case MR_TO_TIME:
    case MR_FROM_FILE: break;
    case MR_TO_OFFSET: move->wanted = job->amount; break;
    case MR_TO_CURRENT: move->wanted = move->from < 0 ? move->end : move->from; break;
    case MR_BY_SHIFT:
        if (move->from < 0)
            return mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                              "the group has no offset in %s-%d to shift from; name a place to go",
                              move->topic, move->partition);
        if (__builtin_add_overflow(move->from, job->amount, &move->wanted))
            move->wanted = INT64_MAX;
        break;
    }
    /* Staying put is always allowed, and keeps a loss to retention in sight. */
    move->to = job->kind == MR_TO_CURRENT ? move->wanted
                                          : MR_MAX(move->start, MR_MIN(move->wanted, move->end));
    if (move->to != move->wanted && !job->clamps && job->kind != MR_TO_TIME)
        return mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                          "offset %" PRId64 " is outside %s-%d, which goes from %" PRId64
                          " to %" PRId64
                          "; choose one in that range, or add --clamp for the nearest",
                          move->wanted, move->topic, move->partition, move->start, move->end);
    return MR_OK;
}

static int plan_moves(struct mr_cli *cli, const struct mr_reset_job *job,
                      const struct mr_standing *group, const struct mr_places *places,
                      struct mr_moves *moves, struct mr_err *err)
{
    const struct mr_place *starts = mr_places_at(cli, places, MR_OFFSET_BEGINNING, err);
    if (err->code != MR_OK)
        return err->code;
    const struct mr_place *ends = mr_places_at(cli, places, MR_OFFSET_END, err);
    const struct mr_place *wanted = places->items;
    if (err->code == MR_OK && job->kind == MR_TO_TIME)
        wanted = job->amount == MR_OFFSET_BEGINNING ? starts
                 : job->amount == MR_OFFSET_END     ? ends
                                                    : mr_places_at(cli, places, job->amount, err);
    if (err->code != MR_OK)
        return err->code;
    moves->items = MR_ARENA_NEW(&cli->arena, struct mr_move, places->count + 1);
    for (size_t i = 0; i < places->count; i++) {
        const struct mr_progress *row =
            group->count
                ? bsearch(&starts[i], group->rows, group->count, sizeof *row, mr_place_order)
                : NULL;
        moves->items[i] =
            (struct mr_move){starts[i].topic,  starts[i].partition,       row ? row->committed : -1,
                             wanted[i].offset, .start = starts[i].offset, .end = ends[i].offset};
        if (aim(job, &moves->items[i], err) != MR_OK)
            return err->code;
    }
    moves->count = places->count;
    return MR_OK;
}

int mr_reset_plan(struct mr_cli *cli, const struct mr_reset_job *job,
                  const struct mr_standing *group, struct mr_moves *moves, struct mr_err *err)
{
    const struct mr_group_info *info = group->info;
    *moves = (struct mr_moves){0};
    if (info->failure && info->failure->code != MR_ERR_GROUP_ID_NOT_FOUND) {
        *err = *info->failure;
        return err->code;
    }
    if (info->member_count)
        return mr_err_set(err, MR_ERR_NON_EMPTY_GROUP,
                          "group \"%.200s\" has %zu live member%s, such as %.100s on %.100s; stop "
                          "them first, or they would overwrite the new offsets",
                          info->name, info->member_count, info->member_count == 1 ? "" : "s",
                          info->members->client_id, info->members->host);
    struct mr_places places = {0};
    int rc = choose_places(cli, job, group, &places, err);
    if (rc == MR_OK)
        rc = plan_moves(cli, job, group, &places, moves, err);
    free(places.items);
    return rc;
}

int mr_reset_apply(struct mr_cli *cli, const char *group, const struct mr_moves *moves,
                   struct mr_err *err)
{
    struct mr_place *places = MR_ARENA_NEW(&cli->arena, struct mr_place, moves->count + 1);
    for (size_t i = 0; i < moves->count; i++)
        places[i] = (struct mr_place){moves->items[i].topic, moves->items[i].partition,
                                      .offset = moves->items[i].to};
    if (mr_admin_set_group_offsets(cli->admin, group, places, moves->count, err) != MR_OK)
        return mr_explain_group(cli, group, err, err);
    return MR_OK;
}

void mr_reset_export(const char *group, const struct mr_moves *moves)
{
    for (size_t i = 0; i < moves->count; i++) {
        const struct mr_move *move = &moves->items[i];
        mr_plan_print(&(struct mr_plan_row){move->topic, move->partition, move->to, .group = group},
                      stdout);
    }
}
