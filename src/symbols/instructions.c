#include "symbols/instructions.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>

#define BLANKS " \t"

/* Somewhere that a branch may come back to: a label in PTX, any instruction in SASS. */
struct target {
    const char *label;
    uint64_t address;
    uint32_t atomics_before;
};

struct tally {
    struct sb_instructions counts;
    SB_LIST(struct target) targets;
};

/* The first words of opcodes, by what they do. */
struct language {
    const char *atomics;
    const char *effects;
    const char *exchanges;
};

static const struct language ptx = {
    .atomics = "atom red",
    .effects = "st sust sured call cp multimem wmma tensormap tcgen05 trap brkpt nanosleep "
               "prefetch discard griddepcontrol pmevent",
    .exchanges = "bar barrier shfl redux",
};

static const struct language sass = {
    .atomics = "ATOM ATOMG RED REDG",
    .effects = "ST STG SUST SUATOM SURED CALL UTMASTG UTMAREDG UBLKCP UBLKRED BPT NANOSLEEP CCTL "
               "ACQBULK PREEXIT",
    .exchanges = "BAR SHFL REDUX",
};

static bool begins_with_one_of(const char *opcode, const char *words)
{
    return sb_is_word_of(opcode, sb_identifier_bytes(opcode), words);
}

static bool has_modifier(const char *opcode, const char *modifier)
{
    const char *found = strstr(opcode, modifier);
    return found && found < opcode + strcspn(opcode, BLANKS);
}

/* Past blanks, the brace of a scope, and a predicate. */
static char *opcode_in(char *line)
{
    line += strspn(line, BLANKS "{");
    if (*line == '@')
        line += strcspn(line, BLANKS);
    return line + strspn(line, BLANKS);
}

static void count_common(struct sb_instructions *counts, const struct language *language,
                         const char *opcode)
{
    bool is_private = (has_modifier(opcode, ".shared") && !has_modifier(opcode, ".global")) ||
                      has_modifier(opcode, ".local") || has_modifier(opcode, ".param");
    bool is_atomic = !is_private && begins_with_one_of(opcode, language->atomics);
    counts->atomics += is_atomic;
    counts->effects += is_atomic ||
                       (!is_private && begins_with_one_of(opcode, language->effects)) ||
                       strcasestr(opcode, "clock") || strcasestr(opcode, "globaltimer");
    counts->exchanges += begins_with_one_of(opcode, language->exchanges);
}

static void count_loop(struct sb_instructions *counts, const struct target *head)
{
    counts->loops++;
    counts->looped_atomics += counts->atomics - head->atomics_before;
}

static void take_ptx(struct tally *tally, char *line)
{
    struct sb_instructions *counts = &tally->counts;
    char *opcode = opcode_in(line);
    counts->has_parameters |= sb_starts_with(opcode, ".param");
    if (*opcode == '.' || *opcode == '/')
        return;
    if (sb_ends_with(opcode, ":")) {
        sb_remove_suffix(opcode, ":");
        *SB_APPEND(tally->targets) = (struct target){opcode, 0, counts->atomics};
        return;
    }
    count_common(counts, &ptx, opcode);
    if (begins_with_one_of(opcode, "add sub mul mad fma div rcp sqrt rsqrt mma")) {
        counts->fp64 += has_modifier(opcode, ".f64");
        counts->fp32 += has_modifier(opcode, ".f32");
    }
    if (!begins_with_one_of(opcode, "bra"))
        return;
    char *label = opcode_in(opcode + strcspn(opcode, BLANKS));
    label[strcspn(label, "; ")] = '\0';
    SB_EACH (target, tally->targets)
        if (strcmp(target->label, label) == 0)
            count_loop(counts, target);
}

static void take_sass(struct tally *tally, char *line)
{
    struct sb_instructions *counts = &tally->counts;
    const char *digits = sb_after(line + strspn(line, BLANKS), "/*");
    char *end = NULL;
    uint64_t address = digits && isxdigit((unsigned char)*digits) ? strtoull(digits, &end, 16) : 0;
    if (!end || !sb_starts_with(end, "*/"))
        return;
    char *opcode = opcode_in(end + strlen("*/"));
    opcode[strcspn(opcode, ";")] = '\0';
    *SB_APPEND(tally->targets) = (struct target){NULL, address, counts->atomics};
    count_common(counts, &sass, opcode);
    counts->fp64 += begins_with_one_of(opcode, "DADD DMUL DFMA DMMA");
    counts->fp32 += begins_with_one_of(opcode, "FADD FMUL FFMA");
    const char *operand = begins_with_one_of(opcode, "BRA") ? strstr(opcode, "0x") : NULL;
    uint64_t destination = operand ? strtoull(operand, NULL, 16) : address;
    /* Every kernel ends in a branch to itself, which is never reached. */
    if (destination < address)
        SB_EACH (target, tally->targets)
            if (target->address == destination)
                count_loop(counts, target);
}

/* The text after the line that begins the kernel, or NULL. */
static char *find(char *listing, const char *format, const char *mangled)
{
    char *heading = sb_format(format, mangled);
    char *found = strstr(listing, heading);
    free(heading);
    return found ? strchr(found, '\n') : NULL;
}

static int depth_change(const char *line)
{
    int change = 0;
    for (; *line && !sb_starts_with(line, "//"); line++)
        change += (*line == '{') - (*line == '}');
    return change;
}

static bool take_ptx_kernel(struct tally *tally, char *rest)
{
    int depth = 0;
    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        int change = depth_change(line);
        depth += change;
        if (change < 0 && depth <= 0)
            return true;
        /* Inline assembly puts several statements on a line. */
        for (char *statement; (statement = strtok_r(line, ";", &line));)
            take_ptx(tally, statement);
    }
    return false;
}

static bool take_sass_kernel(struct tally *tally, char *rest)
{
    tally->counts.has_parameters = true;
    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        if (strstr(line, "........"))
            return tally->targets.count;
        take_sass(tally, line);
    }
    return false;
}

bool sb_count_instructions(char *listing, const char *mangled, struct sb_instructions *out)
{
    struct tally tally = {0};
    char *as_ptx = find(listing, ".entry %s(", mangled);
    char *as_sass = find(listing, "Function : %s\n", mangled);
    bool is_whole =
        as_ptx ? take_ptx_kernel(&tally, as_ptx) : as_sass && take_sass_kernel(&tally, as_sass);
    *out = tally.counts;
    free(tally.targets.items);
    return is_whole;
}
