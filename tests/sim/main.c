#include <errno.h>
#include <signal.h>
#include <time.h>

#include "tests/sim/sim.h"

static const char usage[] = "Usage: sim --seed N      Replay one seed, with a trace.\n"
                            "       sim --seeds A..B  Run a range, and count the paths taken.\n";

static const char *const path_texts[] = {
#define X(name, text) text,
    MR_SIM_PATHS(X)
#undef X
};

static struct mr_sim sim; /* Here so that a failed assertion in the product can name the seed. */

static void on_abort(MR_UNUSED int signal_number)
{
    mr_sim_fail(&sim, "an assertion fails");
}

/* Returns what follows the number, or NULL. */
static const char *parse_seed(const char *text, uint64_t *seed)
{
    char *end;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return *text < '0' || *text > '9' || errno ? NULL : end;
}

static void run_range(uint64_t first, uint64_t last)
{
    uint64_t seeds[MR_SIM_PATH_COUNT] = {0}, times[MR_SIM_PATH_COUNT] = {0}, events = 0;
    uint64_t count = last - first + 1;
    for (uint64_t i = 0; i < count; i++) {
        mr_sim_run(&sim, first + i, false);
        events += sim.event_count;
        for (int path = 0; path < MR_SIM_PATH_COUNT; path++) {
            seeds[path] += sim.paths[path] > 0;
            times[path] += sim.paths[path];
        }
    }
    printf("%10s %11s\n", "seeds", "times");
    for (int path = 0; path < MR_SIM_PATH_COUNT; path++)
        printf("%10" PRIu64 " %11" PRIu64 "  %s\n", seeds[path], times[path], path_texts[path]);
    printf("%" PRIu64 " seeds pass, with %" PRIu64 " events and %.2f ms of CPU each\n", count,
           events / count, 1e3 * (double)clock() / CLOCKS_PER_SEC / (double)count);
}

int main(int argc, char **argv)
{
    uint64_t first, last;
    const char *rest = argc == 3 ? parse_seed(argv[2], &first) : NULL;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    if (rest && !*rest && strcmp(argv[1], "--seed") == 0) {
        mr_sim_run(&sim, first, true);
        printf("seed %" PRIu64 " passes\n", first);
    } else if (rest && strcmp(argv[1], "--seeds") == 0 && strncmp(rest, "..", 2) == 0 &&
               (rest = parse_seed(rest + 2, &last)) && !*rest && first <= last &&
               last < UINT64_MAX) {
        run_range(first, last);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return 0;
}
