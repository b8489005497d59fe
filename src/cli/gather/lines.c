#include "cli/gather/lines.h"

#include "support/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <zlib.h>

#define START "<sb:"
#define CRC_DIGITS 8

/* Two copies are far shorter than the 4 KiB at which launchers cut, and one fits srun's buffer. */
#define BYTES_PER_LINE 384
#define LINE_BYTES 600
#define COPIES 2

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static char *put_base64(char *at, const uint8_t *bytes, size_t count)
{
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < count; i++) {
        bits = (bits & 0xff) << 8 | bytes[i];
        for (bit_count += 8; bit_count >= 6; bit_count -= 6)
            *at++ = alphabet[bits >> (bit_count - 6) & 63];
    }
    if (bit_count)
        *at++ = alphabet[bits << (6 - bit_count) & 63];
    return at;
}

static void take_base64(const char *text, sb_bytes *out)
{
    static uint8_t values[UINT8_MAX + 1];
    if (!values['B'])
        for (uint8_t i = 0; alphabet[i]; i++)
            values[(uint8_t)alphabet[i]] = i;
    uint8_t bytes[LINE_BYTES];
    size_t count = 0;
    for (unsigned bits = 0, bit_count = 0; *text && *text != ':'; text++) {
        bits = (bits & 0xff) << 6 | values[(uint8_t)*text];
        bit_count += 6;
        if (bit_count >= 8)
            bytes[count++] = (uint8_t)(bits >> (bit_count -= 8));
    }
    sb_bytes_append(out, bytes, count);
}

/* One write for each, which neither a pipe nor a terminal then splits of its own accord. */
static void send_line(struct sb_line_sender *sender, const void *bytes, size_t count)
{
    char line[LINE_BYTES];
    char *at = line + sprintf(line, START "%" PRIx64 ":%" PRIx64 ":", sender->id, sender->number++);
    at = put_base64(at, bytes, count);
    *at++ = ':';
    at += sprintf(at, "%0*lx>\n", CRC_DIGITS, crc32_z(0, (uint8_t *)line, (size_t)(at - line)));
    for (int copy = 0; copy < COPIES; copy++) {
        ssize_t written = 0;
        for (char *rest = line; rest < at && written >= 0; rest += written)
            written = TEMP_FAILURE_RETRY(write(sender->descriptor, rest, (size_t)(at - rest)));
    }
}

struct sb_line_sender sb_lines_begin(int descriptor, const char *host)
{
    struct sb_line_sender sender = {.descriptor = descriptor};
    if (getrandom(&sender.id, sizeof sender.id, GRND_NONBLOCK) != sizeof sender.id)
        sender.id = sb_clock_now_ns() * (uint64_t)getpid();
    send_line(&sender, host, strnlen(host, BYTES_PER_LINE));
    return sender;
}

void sb_lines_end(struct sb_line_sender *sender, const sb_bytes *answer)
{
    for (size_t at = 0; at < answer->count; at += BYTES_PER_LINE)
        send_line(sender, answer->items + at, sb_min(answer->count - at, BYTES_PER_LINE));
    send_line(sender, NULL, 0);
}

static void take_line(struct sb_answers *answers, const char *start, size_t bytes)
{
    char line[LINE_BYTES] = "";
    if (bytes >= sizeof line || bytes < strlen(START) + CRC_DIGITS)
        return;
    memcpy(line, start, bytes);
    char *at = line + bytes - CRC_DIGITS;
    if (strtoul(at, NULL, 16) != crc32_z(0, (uint8_t *)line, (size_t)(at - line)))
        return;
    uint64_t id = strtoull(line + strlen(START), &at, 16);
    uint64_t number = *at == ':' ? strtoull(at + 1, &at, 16) : 0;
    if (*at++ != ':')
        return;
    struct sb_answer *answer = SB_ITEM_FOR(&answers->by_sender, SB_KEY(id), answers->list);
    if (number != answer->next_number || answer->is_whole)
        return;
    answer->next_number++;
    answer->is_whole = number && *at == ':';
    take_base64(at, &answer->bytes);
    if (number)
        return;
    *SB_APPEND(answer->bytes) = '\0';
    answer->host = (char *)answer->bytes.items;
    answer->bytes = (sb_bytes){0};
}

void sb_answers_take(struct sb_answers *answers, const char *output, size_t bytes)
{
    sb_bytes_append(&answers->rest, output, bytes);
    char *at = (char *)answers->rest.items;
    size_t left = answers->rest.count;
    for (char *end; left && (end = memchr(at, '>', left)); at = end + 1) {
        const char *start = memrchr(at, '<', (size_t)(end - at));
        if (start)
            take_line(answers, start, (size_t)(end - start));
        left -= (size_t)(end + 1 - at);
    }
    answers->rest.count = sb_min(left, LINE_BYTES);
    if (left)
        memmove(answers->rest.items, at + left - answers->rest.count, answers->rest.count);
}

void sb_answers_free(struct sb_answers *answers)
{
    SB_EACH (answer, answers->list) {
        free(answer->host);
        free(answer->bytes.items);
    }
    free(answers->list.items);
    free(answers->rest.items);
    sb_index_clear(&answers->by_sender);
}
