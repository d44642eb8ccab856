/* Prints what each file holds, one line for each and in hexadecimal, to compare with Java. */
#include <stdio.h>

#include "common/base/properties.h"

static void print_hex(char before, const char *text)
{
    putchar(before);
    for (; *text; text++)
        printf("%02x", (uint8_t)*text);
}

static int print_pair(MR_UNUSED void *context, const char *key, const char *value,
                      MR_UNUSED struct mr_err *err)
{
    print_hex(' ', key);
    print_hex('=', value);
    return MR_OK;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct mr_arena arena = {0};
        struct mr_err err;
        puts(mr_properties_read(argv[i], &arena, print_pair, NULL, &err) == MR_OK ? ""
                                                                                  : " refused");
        mr_arena_free(&arena);
    }
    return 0;
}
