#include "scenarios.h"
#include "truth.h"

#include <stdio.h>
#include <string.h>

#define LIST_SCENARIO(name) {#name, scenario_##name},
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {SCENARIOS(LIST_SCENARIO)};

int main(int argc, char **argv)
{
    const char *wanted = argc == 2 ? argv[1] : "";
    bool listing = !strcmp(wanted, "--list");
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (listing)
            puts(scenarios[i].name);
        if (strcmp(wanted, scenarios[i].name))
            continue;
        scenarios[i].run();
        close_stage();
        print_truth();
        return 0;
    }
    if (!listing)
        fputs("usage: scenario NAME | --list\n", stderr);
    return listing ? 0 : 2;
}
