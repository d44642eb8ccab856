/* Prints docs/configuration.md from the option tables. */
#include "broker/config.h"
#include "clients/c/options.h"
#include "common/metadata/group_config.h"
#include "controller/config.h"

static const struct {
    const char *title, *introduction;
    const struct mr_option *options;
} sections[] = {
    {"Broker", "Give these with `--set KEY=VALUE` or in the `--config` file.", mr_broker_options},
    {"Controller", "Given in the same ways as a broker's.", mr_controller_options},
    {"Topic",
     "Set these under their first name with `millrace topics create --config` or `millrace "
     "configs`. Under their second name they set the default for all topics: for one broker when "
     "it starts, or for the cluster with `millrace configs`.",
     mr_topic_options},
    {"Group",
     "Set these for one group with Kafka's configs tool. The second name is the broker's setting "
     "that gives the default.",
     mr_group_options},
    {"Every client", "For libmillrace's option strings, and for `millrace -X`.", mr_client_options},
    {"Producer", "Besides those of every client.", mr_producer_options},
    {"Consumer", "Besides those of every client.", mr_consumer_options},
};

static const char preface[] =
    "<!-- Written by `make docs`, from the tables that the programs read. -->\n"
    "# Configuration\n"
    "\n"
    "A setting has Kafka's name wherever it has Kafka's meaning, so a `server.properties`\n"
    "loads. Kafka's keys that mean nothing here are logged once as ignored. A misspelt key, a\n"
    "bad value, or a security setting that cannot be honoured stops the start, with the file\n"
    "and line or the variable. `--check-config` only checks, and prints an address at which\n"
    "this machine would reach the server.\n"
    "\n"
    "Later sources win: `--config FILE`, then `--from-env`, then `--set` and the flags.\n"
    "\n"
    "A file is read as `java.util.Properties` reads it: any line ending, `=`, `:` or a space\n"
    "after the key, continued lines and escapes. Unlike Kafka, Millrace takes it as UTF-8,\n"
    "skips a byte-order mark, and refuses `\\u0000`.\n"
    "\n"
    "## Environment\n"
    "\n"
    "With `--from-env`, `KAFKA_LOG_DIRS` or `KAFKA_CFG_LOG_DIRS` sets `log.dirs`, and so on;\n"
    "the second form wins. An empty variable counts as unset. One that is no setting, such as\n"
    "`KAFKA_HEAP_OPTS` or a Kubernetes service's `KAFKA_PORT`, is passed over, unless it is\n"
    "within two letters of a setting's name.\n"
    "\n"
    "| Not given | A broker then |\n"
    "|---|---|\n"
    "| `KAFKA_LISTENERS` | Listens on every interface: at the ports of "
    "`KAFKA_ADVERTISED_LISTENERS`, or at `KAFKA_PORT`, or at 9092. `KAFKA_HOST_NAME` narrows the "
    "last two |\n"
    "| `KAFKA_ADVERTISED_LISTENERS` | Advertises `KAFKA_ADVERTISED_HOST_NAME` and "
    "`KAFKA_ADVERTISED_PORT`, if they are set |\n"
    "| `KAFKA_BROKER_ID` | Takes its data directory's id, or draws a new one from ZooKeeper. The "
    "count is lost with ZooKeeper's data, so give ids to a cluster that you mean to keep |\n"
    "| `KAFKA_ZOOKEEPER_CONNECT` | Runs standalone. Variables that describe a KRaft cluster of "
    "several nodes stop the start |\n"
    "\n"
    "A controller takes the variables to describe the broker beside it. It reads its own\n"
    "settings from them but no listeners, and listens on a free port of every interface unless\n"
    "given `--listen`. Both servers wait 60 s for ZooKeeper by default.\n";

int main(void)
{
    fputs(preface, stdout);
    for (size_t i = 0; i < MR_COUNT(sections); i++) {
        printf("\n## %s\n\n%s\n\n", sections[i].title, sections[i].introduction);
        mr_options_print_markdown(sections[i].options, stdout);
    }
    return fflush(stdout) != 0;
}
