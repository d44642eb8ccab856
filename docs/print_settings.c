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

int main(void)
{
    puts("<!-- Written by `make docs`, from the tables that the programs read. -->\n"
         "# Configuration\n\n"
         "A setting has Kafka's name wherever it has Kafka's meaning, so a `server.properties` "
         "loads. Kafka's keys that mean nothing here are logged once as ignored. A misspelt key, "
         "or a security setting that cannot be honoured, stops the start.");
    for (size_t i = 0; i < MR_COUNT(sections); i++) {
        printf("\n## %s\n\n%s\n\n", sections[i].title, sections[i].introduction);
        mr_options_print_markdown(sections[i].options, stdout);
    }
    return fflush(stdout) != 0;
}
