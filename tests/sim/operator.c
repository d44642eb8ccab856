/* Admin requests. */
#include "tests/sim/sim.h"

static void fill_minimum(struct mr_sim *sim, Mr__ConfigEntry *entry, int minimum)
{
    entry->name = "min.insync.replicas";
    entry->value = mr_arena_strdup(&sim->arena, (char[]){(char)('0' + minimum), 0});
}

void mr_sim_create_topics(struct mr_sim *sim)
{
    struct mr_arena *arena = &sim->arena;
    Mr__CreateTopicsRequest *request = MR_MESSAGE(arena, create_topics_request);
    MR_REPEAT(arena, request, topics, topic_spec, (size_t)sim->topic_count);
    for (int t = 0; t < sim->topic_count; t++) {
        struct mr_sim_topic *topic = &sim->topics[t];
        Mr__TopicSpec *spec = request->topics[t];
        spec->name = (char *)topic->name;
        MR_REPEAT(arena, spec, assignments, assignment, 1);
        spec->assignments[0]->n_brokers = (size_t)topic->replica_count;
        spec->assignments[0]->brokers = topic->replicas;
        MR_REPEAT(arena, spec, configs, config_entry, 2);
        fill_minimum(sim, spec->configs[0], topic->least_minimum);
        spec->configs[1]->name = "sync.before.ack";
        spec->configs[1]->value = topic->syncs ? "true" : "false";
    }
    mr_sim_operate(sim, MR_API_OF(CREATE_TOPICS), request);
}

void mr_sim_set_minimum(struct mr_sim *sim, int topic, int minimum)
{
    MR_TRACE(sim, MR_SIM_WORLD, "%s: min.insync.replicas=%d", sim->topics[topic].name, minimum);
    Mr__AlterConfigsRequest *request = MR_MESSAGE(&sim->arena, alter_configs_request);
    MR_REPEAT(&sim->arena, request, resources, config_resource, 1);
    request->resources[0]->name = (char *)sim->topics[topic].name;
    MR_REPEAT(&sim->arena, request->resources[0], configs, config_entry, 1);
    fill_minimum(sim, request->resources[0]->configs[0], minimum);
    mr_sim_operate(sim, MR_API_OF(INCREMENTAL_ALTER_CONFIGS), request);
}

void mr_sim_elect(struct mr_sim *sim, int topic, bool accepts_loss)
{
    MR_TRACE(sim, MR_SIM_WORLD, "%s: the operator asks for an election%s", sim->topics[topic].name,
             accepts_loss ? ", and accepts a loss" : "");
    Mr__ElectLeadersRequest *request = MR_MESSAGE(&sim->arena, elect_leaders_request);
    request->type = accepts_loss;
    MR_REPEAT(&sim->arena, request, topics, election_topic, 1);
    request->topics[0]->name = (char *)sim->topics[topic].name;
    request->topics[0]->n_partitions = 1;
    request->topics[0]->partitions = MR_ARENA_NEW(&sim->arena, int32_t, 1);
    mr_sim_operate(sim, MR_API_OF(ELECT_LEADERS), request);
}
