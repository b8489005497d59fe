#include "device_code/instructions.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>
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
    uint32_t uncombined_atomics;
    char thread_register[16]; /* holds threadIdx.x; empty if none is known to */
};

/* The first words of opcodes, by what they do. */
struct language {
    const char *atomics;
    const char *effects;
    const char *combinings;
    const char *comparisons;
    /* And two operands. */
    const char *thread_index;
    const char *zero;
};

static const struct language ptx = {
    .atomics = "atom red",
    .effects = "st sust sured call cp multimem wmma tensormap tcgen05 trap brkpt nanosleep "
               "prefetch discard griddepcontrol pmevent",
    .combinings = "bar barrier shfl redux activemask vote match",
    .comparisons = "setp",
    .thread_index = "%tid.x",
    .zero = " 0",
};

static const struct language sass = {
    .atomics = "ATOM ATOMG RED REDG",
    .effects = "ST STG SUST SUATOM SURED CALL UTMASTG UTMAREDG UBLKCP UBLKRED BPT NANOSLEEP CCTL "
               "ACQBULK PREEXIT",
    .combinings = "BAR SHFL REDUX",
    .comparisons = "ISETP",
    .thread_index = "SR_TID.X",
    .zero = " RZ",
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

/* Finds `if (threadIdx.x == 0)`, under which an atomic is the block's and not each thread's. */
static bool tests_for_first_thread(struct tally *tally, const struct language *language,
                                   const char *opcode)
{
    const char *operands = opcode + strcspn(opcode, BLANKS);
    operands += strspn(operands, BLANKS);
    int bytes = (int)strcspn(operands, ",");
    if (strstr(operands, language->thread_index))
        snprintf(tally->thread_register, sizeof tally->thread_register, "%.*s,", bytes, operands);
    else if (*tally->thread_register && sb_starts_with(operands, tally->thread_register))
        *tally->thread_register = '\0';
    const char *compared =
        *tally->thread_register ? strstr(operands, tally->thread_register) : NULL;
    return compared && begins_with_one_of(opcode, language->comparisons) &&
           (strcasestr(opcode, ".ne.") || strcasestr(opcode, ".eq.")) &&
           sb_starts_with(compared + strlen(tally->thread_register), language->zero);
}

static void count_common(struct tally *tally, const struct language *language, const char *opcode)
{
    struct sb_instructions *counts = &tally->counts;
    bool is_private = (has_modifier(opcode, ".shared") && !has_modifier(opcode, ".global")) ||
                      has_modifier(opcode, ".local") || has_modifier(opcode, ".param");
    bool is_atomic = !is_private && begins_with_one_of(opcode, language->atomics);
    counts->atomics += is_atomic;
    tally->uncombined_atomics += is_atomic && !counts->combinings;
    counts->effects += is_atomic ||
                       (!is_private && begins_with_one_of(opcode, language->effects)) ||
                       strcasestr(opcode, "clock") || strcasestr(opcode, "globaltimer");
    counts->combinings += begins_with_one_of(opcode, language->combinings) ||
                          tests_for_first_thread(tally, language, opcode);
}

static void count_loop(struct tally *tally, const struct target *head)
{
    tally->counts.loops++;
    tally->counts.looped_atomics += tally->uncombined_atomics - head->atomics_before;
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
        *SB_APPEND(tally->targets) = (struct target){opcode, 0, tally->uncombined_atomics};
        return;
    }
    count_common(tally, &ptx, opcode);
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
            count_loop(tally, target);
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
    *SB_APPEND(tally->targets) = (struct target){NULL, address, tally->uncombined_atomics};
    count_common(tally, &sass, opcode);
    counts->fp64 += begins_with_one_of(opcode, "DADD DMUL DFMA DMMA");
    counts->fp32 += begins_with_one_of(opcode, "FADD FMUL FFMA");
    const char *operand = begins_with_one_of(opcode, "BRA") ? strstr(opcode, "0x") : NULL;
    uint64_t destination = operand ? strtoull(operand, NULL, 16) : address;
    /* Every kernel ends in a branch to itself, which is never reached. */
    if (destination < address)
        SB_EACH (target, tally->targets)
            if (target->address == destination)
                count_loop(tally, target);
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
