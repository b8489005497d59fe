#include "python/code.h"

#include "core/log.h"
#include "python/block_hash.h"
#include "python/source_file.h"

#include <limits.h>
#include <stdbool.h>
#include <unistd.h>

#define STRING_KIND_MASK 7U
#define MAX_UTF8_BYTES 4U

/* Python keeps a file name's undecodable bytes as these code points. */
#define ESCAPED_BYTE_FIRST 0xdc80U
#define ESCAPED_BYTE_LAST 0xdcffU

struct string {
    const uint8_t *data;
    size_t length;
    size_t character_bytes;
};

struct text {
    size_t bytes;
    char data[PATH_MAX + 1];
};

static inline struct string string_at(const struct sb_python_layout *layout, const uint8_t *code,
                                      size_t offset)
{
    const uint8_t *object = sb_python_pointer_at(code, offset);
    uint32_t state = (uint32_t)sb_python_int_at(object, layout->string_state);
    const uint8_t *data;
    if (!(state & layout->string_compact_mask))
        data = sb_python_pointer_at(object, layout->string_data_pointer);
    else if (state & layout->string_ascii_mask)
        data = object + layout->string_ascii_data;
    else
        data = object + layout->string_compact_data;
    return (struct string){
        .data = data,
        .length = data ? sb_python_word_at(object, layout->string_length) : 0,
        .character_bytes = (state >> layout->string_kind_shift) & STRING_KIND_MASK,
    };
}

static uint32_t character_at(struct string string, size_t index)
{
    if (index >= string.length)
        return 0;
    if (string.character_bytes == 4)
        return ((const uint32_t *)string.data)[index];
    if (string.character_bytes == 2)
        return ((const uint16_t *)string.data)[index];
    return string.data[index];
}

static void append_character(struct text *text, uint32_t character)
{
    bool escaped_byte = character >= ESCAPED_BYTE_FIRST && character <= ESCAPED_BYTE_LAST;
    if (character < 0x80 || escaped_byte) {
        text->data[text->bytes++] = (char)(character & 0xff);
        return;
    }
    static const uint8_t lead_bits[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned trailing = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text->data[text->bytes++] = (char)(lead_bits[trailing] | character >> (6 * trailing));
    while (trailing--)
        text->data[text->bytes++] = (char)(0x80 | ((character >> (6 * trailing)) & 0x3f));
}

/* What does not fit is cut off. */
static void append_string(struct text *text, struct string string, size_t first)
{
    for (size_t i = first; i < string.length && text->bytes + MAX_UTF8_BYTES <= PATH_MAX; i++)
        append_character(text, character_at(string, i));
}

static void start_with_working_folder(struct text *text)
{
    if (!getcwd(text->data, PATH_MAX))
        return;
    text->bytes = strlen(text->data);
    if (text->data[text->bytes - 1] != '/')
        text->data[text->bytes++] = '/';
}

/* Empty once the string may have been freed. */
static struct string name_at(const struct sb_python_interpreter *interpreter, const uint8_t *code,
                             size_t offset)
{
    struct string string = {0};
    if (sb_python_reads_hold(interpreter))
        string = string_at(interpreter->layout, code, offset);
    return sb_python_reads_hold(interpreter) ? string : (struct string){0};
}

static uint32_t log_text(const struct sb_python_interpreter *interpreter, const struct text *text)
{
    return sb_python_reads_hold(interpreter) ? sb_log_string_bytes(text->data, text->bytes) : 0;
}

uint32_t sb_python_code_file(const struct sb_python_interpreter *interpreter, const uint8_t *code)
{
    struct string file = name_at(interpreter, code, interpreter->layout->code_file);
    struct text text;
    text.bytes = 0;
    size_t first = 0;
    /* "<string>" and its like name no file. */
    if (file.length && character_at(file, 0) != '/' && character_at(file, 0) != '<') {
        start_with_working_folder(&text);
        while (character_at(file, first) == '.' && character_at(file, first + 1) == '/')
            first += 2;
    }
    append_string(&text, file, first);
    uint32_t id = log_text(interpreter, &text);
    text.data[text.bytes] = '\0';
    sb_python_record_source(id, text.data);
    return id;
}

uint32_t sb_python_code_name(const struct sb_python_interpreter *interpreter, const uint8_t *code)
{
    struct text text;
    text.bytes = 0;
    append_string(&text, name_at(interpreter, code, interpreter->layout->code_name), 0);
    return log_text(interpreter, &text);
}

struct sb_python_line sb_python_code_line(const struct sb_python_layout *layout,
                                          const uint8_t *code, uint32_t instruction)
{
    const uint8_t *table = sb_python_pointer_at(code, layout->code_line_table);
    return sb_python_find_line(layout->minor_version, table + layout->bytes_data,
                               sb_python_word_at(table, layout->bytes_size),
                               sb_python_int_at(code, layout->code_first_line), instruction);
}

/* The last block overlaps the one before it, or repeats bytes, so as to read nothing beyond. */
static inline void digest_bytes(struct sb_block_hash *digest, const uint8_t *data, size_t bytes)
{
    for (size_t at = 0; at + 16 < bytes; at += 16)
        sb_hash_block(digest, sb_python_word_at(data, at), sb_python_word_at(data, at + 8));
    if (bytes >= 8)
        sb_hash_block(digest, sb_python_word_at(data, bytes >= 16 ? bytes - 16 : 0),
                      sb_python_word_at(data, bytes - 8));
    else if (bytes >= 4)
        sb_hash_block(digest, (uint32_t)sb_python_int_at(data, 0),
                      (uint32_t)sb_python_int_at(data, bytes - 4));
    else if (bytes)
        sb_hash_block(digest, data[0], (uint64_t)data[bytes / 2] << 8 | data[bytes - 1]);
}

uint64_t sb_python_code_digest(const struct sb_python_layout *layout, const uint8_t *code,
                               size_t table_bytes)
{
    struct string file = string_at(layout, code, layout->code_file);
    struct string name = string_at(layout, code, layout->code_name);
    const uint8_t *table = sb_python_pointer_at(code, layout->code_line_table);
    uint64_t whole_table_bytes = sb_python_word_at(table, layout->bytes_size);
    uint32_t first_line = (uint32_t)sb_python_int_at(code, layout->code_first_line);

    struct sb_block_hash digest = {0};
    sb_hash_block(&digest, file.length << 32 | name.length, whole_table_bytes << 32 | first_line);
    digest_bytes(&digest, file.data, file.length * file.character_bytes);
    digest_bytes(&digest, name.data, name.length * name.character_bytes);
    digest_bytes(&digest, table + layout->bytes_data,
                 table_bytes < whole_table_bytes ? table_bytes : whole_table_bytes);
    return digest.sum;
}
