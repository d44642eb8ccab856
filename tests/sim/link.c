/* A broker's tie to the controller, as in broker/cluster/link.c. */
#include "broker/replica/report.h"
#include "tests/sim/sim.h"

enum { HEARTBEAT_TIMEOUT_TICKS = 2 * MR_SIM_SILENCE_MS / MR_SIM_TICK_MS };

static void call(struct mr_sim *sim, int id, mr_api api, void *request)
{
    mr_sim_send(sim, sim->brokers[id].process.link, id,
                MR_EVENT(mr_sim_on_call, .call = mr_sim_call_new(sim, api, request)));
}

static void describe_start(struct mr_sim *sim, const struct mr_sim_broker *broker,
                           Mr__BrokerHeartbeatRequest *request)
{
    request->clean_process_id = mr_id_bytes(&sim->arena, &broker->process.clean_process_id);
    request->damaged = MR_ARENA_NEW(&sim->arena, Mr__PartitionName *, MR_SIM_TOPICS);
    for (int t = 0; t < sim->topic_count; t++) {
        if (broker->logs[t].is_damaged) {
            Mr__PartitionName *name = MR_MESSAGE(&sim->arena, partition_name);
            name->topic_id = mr_id_bytes(&sim->arena, &sim->topics[t].id);
            request->damaged[request->n_damaged++] = name;
        }
    }
}

static void send_heartbeat(struct mr_sim *sim, int id)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    struct mr_sim_process *process = &broker->process;
    Mr__BrokerHeartbeatRequest *request = MR_MESSAGE(&sim->arena, broker_heartbeat_request);
    request->broker = mr_broker_record(&sim->arena, &process->self);
    request->broker->host = "broker"; /* What it borrows may not outlive this process. */
    request->broker->process_id = mr_id_bytes(&sim->arena, &process->self.process_id);
    request->broker->disk_id = mr_id_bytes(&sim->arena, &process->self.disk_id);
    request->cluster_id = mr_id_bytes(&sim->arena, &broker->cluster_id);
    if (process->image)
        request->version = process->image->version;
    else
        describe_start(sim, broker, request);
    process->heartbeats++;
    process->silent_ticks = 0;
    call(sim, id, MR_API_OF(BROKER_HEARTBEAT), request);
}

static void hang_up(struct mr_sim *sim, int id)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    if (process->link)
        mr_sim_hang_up(sim, process->link, id);
    process->link = NULL;
    process->is_joined = false;
    process->heartbeats = 0;
}

static void on_closed(struct mr_sim *sim, const struct mr_sim_event *event)
{
    hang_up(sim, event->node);
}

static void dial(struct mr_sim *sim, int id)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    if (process->controller == MR_SIM_NOBODY)
        return;
    process->link = mr_sim_dial(sim, id, process->controller, on_closed, mr_sim_on_link_closed);
    process->silent_ticks = 0;
    mr_sim_send(sim, process->link, id, MR_EVENT(mr_sim_on_join));
}

void mr_sim_on_joined(struct mr_sim *sim, const struct mr_sim_event *event)
{
    sim->brokers[event->node].process.is_joined = !event->error;
    if (event->error)
        hang_up(sim, event->node);
    else
        send_heartbeat(sim, event->node);
}

void mr_sim_on_controller_news(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_process *process = &sim->brokers[event->node].process;
    if (event->store.term <= process->term)
        return;
    process->term = event->store.term;
    if (event->store.from == MR_SIM_NOBODY ||
        (process->link && event->store.from == process->controller))
        return;
    hang_up(sim, event->node);
    process->controller = event->store.from;
    dial(sim, event->node);
}

static void take_changes(struct mr_sim *sim, int id, const struct mr_image *image)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    const struct mr_broker_info *self = mr_image_broker(image, id);
    if (!self || !mr_id_equal(&self->process_id, &process->self.process_id) ||
        (!process->image && !self->is_live))
        return;
    process->self.epoch = self->epoch;
    sim->brokers[id].cluster_id = image->cluster_id;
    mr_sim_take_image(sim, id, image);
}

void mr_sim_on_heartbeat_reply(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node;
    if (--sim->brokers[id].process.heartbeats)
        return;
    if (event->error == MR_OK) {
        if (event->number)
            take_changes(sim, id, sim->zookeeper.images[event->number]);
        send_heartbeat(sim, id);
    } else if (mr_code_is_retriable(event->error)) {
        hang_up(sim, id);
    } else {
        MR_REQUIRE(sim, !sim->brokers[id].process.image,
                   "T2: broker %d is told to stop, though no later process has started", id);
        MR_REACHED(sim, TURNED_AWAY);
        mr_sim_crash(sim, id, true);
    }
}

void mr_sim_tick_link(struct mr_sim *sim, int id)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    if (++process->silent_ticks > HEARTBEAT_TIMEOUT_TICKS)
        hang_up(sim, id);
    if (!process->link)
        dial(sim, id);
}

void mr_sim_set_leaving(struct mr_sim *sim, int id, bool is_leaving)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    if (process->self.is_leaving == is_leaving)
        return;
    MR_TRACE(sim, id, is_leaving ? "asks to leave" : "asks to stay");
    process->self.is_leaving = is_leaving;
    if (process->is_joined)
        send_heartbeat(sim, id);
}

void mr_sim_report(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    struct mr_report report = mr_replica_report(&process->replicas[topic].state, &log);
    if (report.kind == MR_REPORT_NOTHING || !process->is_joined)
        return;
    if (report.kind == MR_REPORT_IN_SYNC)
        MR_TRACE(sim, id, "%s: proposes in sync %s at partition epoch %d", sim->topics[topic].name,
                 mr_sim_set_text(&sim->topics[topic], report.in_sync).text, report.partition_epoch);
    else
        MR_TRACE(sim, id, "%s: reports end %" PRId64 " in epoch %d", sim->topics[topic].name,
                 report.log_end.offset, report.log_end.epoch);
    Mr__PartitionReportsRequest *request = MR_MESSAGE(&sim->arena, partition_reports_request);
    request->broker_id = id;
    request->broker_epoch = process->self.epoch;
    request->reports = MR_ARENA_NEW(&sim->arena, Mr__PartitionReport *, 1);
    request->reports[request->n_reports++] =
        mr_report_message(&sim->arena, &sim->topics[topic].id, 0, &report);
    call(sim, id, MR_API_OF(PARTITION_REPORTS), request);
}
