#include "clients/cli/groups.h"

bool mr_group_has_consumers(const struct mr_group_info *group)
{
    return !*group->protocol_type || strcmp(group->protocol_type, "consumer") == 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int mr_group_names(struct mr_cli *cli, struct mr_words given, bool all, struct mr_words *names,
                   struct mr_err *err)
{
    *names = (struct mr_words){0};
    if (given.count && !all)
        qsort(given.items, given.count, sizeof *given.items, by_text);
    for (size_t i = 0; !all && i < given.count; i++) {
        if (!*given.items[i])
            return mr_usage_error(err, "a group's name is empty; give one");
        if (!i || strcmp(given.items[i - 1], given.items[i]) != 0)
            mr_words_add(names, given.items[i], &cli->arena);
    }
    if (!all)
        return MR_OK;
    const struct mr_group_list *list = mr_admin_list_groups(cli->admin, err);
    if (!list)
        return mr_err_failed(err);
    for (size_t i = 0; i < list->count; i++)
        if (mr_group_has_consumers(&list->groups[i]))
            mr_words_add(names, mr_arena_strdup(&cli->arena, list->groups[i].name), &cli->arena);
    mr_result_free(list);
    return MR_OK;
}

static struct mr_progress new_row(const char *topic, int32_t partition)
{
    return (struct mr_progress){topic, partition, -1, -1, -1, -1, .oldest_ms = -1};
}

static void list_rows(struct mr_cli *cli, struct mr_standing *group,
                      const struct mr_group_offsets *committed)
{
    const struct mr_member_info *members = group->info->members;
    size_t most = committed->count + 1;
    for (size_t m = 0; m < group->info->member_count; m++)
        most += members[m].assigned.count;
    struct mr_progress *rows = group->rows = MR_ARENA_NEW(&cli->arena, struct mr_progress, most);
    for (; group->count < committed->count; group->count++) {
        const struct mr_group_offset *offset = &committed->offsets[group->count];
        struct mr_progress *row = &rows[group->count];
        *row = new_row(offset->topic, offset->partition);
        row->committed = offset->offset;
        row->leader_epoch = offset->leader_epoch;
        row->missed = offset->missed;
    }
    for (size_t m = 0; m < group->info->member_count; m++) {
        for (size_t i = 0; i < members[m].assigned.count; i++) {
            const struct mr_partition_id *id = &members[m].assigned.ids[i];
            struct mr_progress *row =
                bsearch(id, rows, committed->count, sizeof *rows, mr_place_order);
            if (!row)
                *(row = &rows[group->count++]) = new_row(id->topic, id->partition);
            row->owner = &members[m];
        }
    }
    qsort(rows, group->count, sizeof *rows, mr_place_order);
}

#define EACH_ROW(row, all)                                                                \
    for (struct mr_standing *of = (all)->groups; of < (all)->groups + (all)->count; of++) \
        for (struct mr_progress * (row) = of->rows; (row) < of->rows + of->count; (row)++)

static void note_trouble(struct mr_standings *all, const struct mr_err *err)
{
    if (all->trouble.code == MR_OK && err->code != MR_OK)
        all->trouble = *err;
}

static void add_ends(struct mr_cli *cli, struct mr_standings *all, bool with_starts)
{
    struct mr_places places = {0}, known = {0};
    EACH_ROW(row, all)
    MR_PUSH(places.items, places.count, (struct mr_place){row->topic, .partition = row->partition});
    mr_places_sort(&places);
    /* The ends are asked for after the commits and the starts, so that neither is past them. */
    struct mr_err err = {0};
    struct mr_place *starts =
        with_starts ? mr_places_at(cli, &places, MR_OFFSET_BEGINNING, &err) : NULL;
    note_trouble(all, &err);
    for (size_t i = 0; i < places.count; i++)
        if (!starts || starts[i].code == MR_OK) /* One wait for a sick partition is enough. */
            MR_PUSH(known.items, known.count, starts ? starts[i] : places.items[i]);
    const struct mr_place *ends = mr_places_at(cli, &known, MR_OFFSET_END, &err);
    note_trouble(all, &err);
    EACH_ROW(row, all)
    {
        const struct mr_place *place = mr_places_find(&known, row->topic, row->partition);
        if (place)
            row->end = ends[place - known.items].offset;
        if (place && starts)
            row->start = place->offset;
        if (row->committed >= 0 && row->start > row->committed)
            row->missed += row->start - row->committed;
    }
    free(places.items);
    free(known.items);
}

static bool lags(const struct mr_progress *row)
{
    return row->committed >= 0 && MR_MAX(row->committed, row->start) < row->end;
}

static void add_times(struct mr_cli *cli, struct mr_standings *all)
{
    struct mr_places places = {0};
    EACH_ROW(row, all)
    if (lags(row))
        MR_PUSH(places.items, places.count,
                (struct mr_place){row->topic, row->partition,
                                  .offset = MR_MAX(row->committed, row->start)});
    struct mr_err err;
    err.code = mr_admin_find_times(cli->admin, places.items, places.count, &err);
    if (err.code != MR_ERR_OFFSET_OUT_OF_RANGE) /* Retention has just moved on. */
        note_trouble(all, &err);
    size_t next = 0;
    EACH_ROW(row, all)
    {
        const struct mr_place *place =
            lags(row) && next < places.count ? &places.items[next++] : NULL;
        if (place)
            row->oldest_ms = place->timestamp_ms;
        row->is_caught_up = place ? place->code == MR_OK && place->offset < 0
                                  : row->committed >= 0 && row->end >= 0;
    }
    free(places.items);
}

int mr_standings_load(struct mr_cli *cli, struct mr_words names, enum mr_depth depth,
                      struct mr_standings *all, struct mr_err *err)
{
    *all = (struct mr_standings){
        .groups = MR_ARENA_NEW(&cli->arena, struct mr_standing, names.count + 1)};
    if (!(all->list = mr_admin_describe_groups(cli->admin, names.items, names.count, err)))
        return mr_err_failed(err);
    struct mr_words found = {0};
    for (; all->count < names.count; all->count++) {
        all->groups[all->count].info = &all->list->groups[all->count];
        if (!all->list->groups[all->count].failure)
            mr_words_add(&found, names.items[all->count], &cli->arena);
    }
    if (depth < MR_WITH_OFFSETS)
        return MR_OK;
    if (!(all->offsets = mr_admin_list_group_offsets(cli->admin, found.items, found.count, err)))
        return mr_err_failed(err);
    for (size_t i = 0, next = 0; i < all->count; i++)
        if (!all->groups[i].info->failure)
            list_rows(cli, &all->groups[i], &all->offsets[next++]);
    if (depth >= MR_WITH_ENDS)
        add_ends(cli, all, depth >= MR_WITH_TIMES);
    if (depth >= MR_WITH_TIMES)
        add_times(cli, all);
    return MR_OK;
}

void mr_standings_free(struct mr_standings *standings)
{
    mr_result_free(standings->list);
    mr_result_free(standings->offsets);
}

int mr_explain_group(struct mr_cli *cli, const char *group, const struct mr_err *cause,
                     struct mr_err *err)
{
    if (cause->code == MR_ERR_NON_EMPTY_GROUP)
        return mr_err_set(err, cause->code,
                          "group \"%.200s\" has live members; stop them first (`millrace groups "
                          "describe` shows where they run)",
                          group);
    *err = *cause;
    const struct mr_group_list *list = cause->code == MR_ERR_GROUP_ID_NOT_FOUND
                                           ? mr_admin_list_groups(cli->admin, &(struct mr_err){0})
                                           : NULL;
    struct mr_guess guess = {.typed = group};
    for (size_t i = 0; list && i < list->count; i++)
        mr_guess_offer(&guess, list->groups[i].name);
    if (list && !(guess.best && strcmp(guess.best, group) == 0))
        mr_err_format(
            err, err->code, "group \"%.200s\" does not exist%s", group,
            mr_guess_hint(&guess, "`millrace groups list` shows those that do", &cli->arena));
    mr_result_free(list);
    return mr_err_failed(err);
}
