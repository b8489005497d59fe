#include "stacks/stack_cache.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 2048
#define MAX_PER_BUCKET 8
#define MAX_PLACES 512
#define MAX_TOTAL_BYTES (12U << 20)

/* A place is one word: its distance up the stack, in words, above the address that it must hold. */
#define ADDRESS_BITS 48
#define ADDRESS_MASK ((1ULL << ADDRESS_BITS) - 1)
#define MAX_STACK_WORDS (1U << (64 - ADDRESS_BITS))

/* The next entry's size is not known until it arrives, and is taken to be about this one's. */
#define PREFETCH_MARGIN_BYTES 128

/* It reads the live stack between other functions' variables. */
#define READS_STACK __attribute__((no_sanitize("address", "thread")))

struct entry {
    struct entry *next;
    struct entry *successor; /* the one that was found after this one, last time */
    struct sb_digest key;
    uint64_t quick_key; /* when it was last found */
    uint32_t id;
    uint16_t count;
    uint16_t capacity;
    uint64_t places[];
};

struct sb_stack_cache {
    /* The thread's own stack. On any other, such as a coroutine's, nothing is kept. */
    uintptr_t low;
    uintptr_t high;
    struct entry *latest;
    struct entry *buckets[BUCKETS];
};

static atomic_size_t total_bytes;

static void *allocate(size_t bytes)
{
    void *memory = total_bytes + bytes <= MAX_TOTAL_BYTES ? calloc(1, bytes) : NULL;
    if (memory)
        total_bytes += bytes;
    return memory;
}

static size_t entry_bytes(size_t places)
{
    return sizeof(struct entry) + places * sizeof(uint64_t);
}

SB_SELDOM static struct sb_stack_cache *create(void)
{
    struct sb_stack_cache *cache = allocate(sizeof *cache);
    pthread_attr_t attributes;
    if (!cache || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return cache;
    void *low = NULL;
    size_t bytes = 0;
    if (pthread_attr_getstack(&attributes, &low, &bytes) == 0) {
        cache->low = (uintptr_t)low;
        cache->high = cache->low + bytes;
    }
    pthread_attr_destroy(&attributes);
    return cache;
}

void sb_stack_cache_free(struct sb_stack_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct entry *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            total_bytes -= entry_bytes(entry->capacity);
            free(entry);
        }
    }
    total_bytes -= sizeof *cache;
    free(cache);
}

static bool has_key(const struct entry *entry, const struct sb_stack_query *query)
{
    return SB_LIKELY(entry->key.halves[0] == query->key.halves[0]) &&
           SB_LIKELY(entry->key.halves[1] == query->key.halves[1]);
}

READS_STACK static bool holds(const struct sb_stack_query *query, uint64_t place)
{
    return !((query->bottom[place >> ADDRESS_BITS] ^ place) & ADDRESS_MASK);
}

/* Return addresses differ within their address bits, so the rest need not be compared. */
READS_STACK static inline bool is_in_place(const struct entry *entry,
                                           const struct sb_stack_query *query)
{
    uint64_t differences = 0;
    for (size_t i = 0; i < entry->count; i++)
        differences |= query->bottom[entry->places[i] >> ADDRESS_BITS] ^ entry->places[i];
    return !(differences & ADDRESS_MASK);
}

static struct entry *search(struct sb_stack_cache *cache, const struct sb_stack_query *query)
{
    struct entry *entry = cache->buckets[query->key.halves[0] % BUCKETS];
    while (entry && !(has_key(entry, query) && is_in_place(entry, query)))
        entry = entry->next;
    return entry;
}

/* Programs repeat their calls in order, and between two of them a large program drives our entries
 * out of the processor's cache. So the likely next one is fetched while this call is made. */
static uint32_t make_latest(struct sb_stack_cache *cache, struct entry *entry)
{
    cache->latest = entry;
    size_t bytes = entry->successor ? entry_bytes(entry->count) + PREFETCH_MARGIN_BYTES : 0;
    for (size_t offset = 0; offset < bytes; offset += SB_CACHE_LINE_BYTES)
        __builtin_prefetch((void *)((uintptr_t)entry->successor + offset));
    return entry->id;
}

uint32_t sb_stack_cache_find_next(struct sb_stack_cache *cache, const struct sb_stack_query *query)
{
    struct entry *entry = SB_LIKELY(cache && cache->latest) ? cache->latest->successor : NULL;
    bool is_next = SB_LIKELY(entry && entry->quick_key == query->quick_key) &&
                   SB_LIKELY(is_in_place(entry, query));
    return is_next ? make_latest(cache, entry) : 0;
}

uint32_t sb_stack_cache_find(struct sb_stack_cache **cache, const struct sb_stack_query *query)
{
    if (!*cache && !(*cache = create()))
        return 0;
    struct entry *entry = search(*cache, query);
    if (SB_UNLIKELY(!entry))
        return 0;
    entry->quick_key = query->quick_key;
    if (SB_LIKELY((*cache)->latest))
        (*cache)->latest->successor = entry;
    return make_latest(*cache, entry);
}

static bool covers(const uint64_t *places, size_t place_count, void *const *addresses, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < place_count && found < count; i++)
        found += (places[i] & ADDRESS_MASK) == (uintptr_t)addresses[found];
    return found == count;
}

/* The unwinder does not tell where it found each address, so this takes every word that holds one
 * of them. The true places are among those; the others are left over from earlier calls. */
READS_STACK static size_t find_places(const struct sb_stack_query *query, size_t words,
                                      void *const *addresses, size_t count, uint64_t *places)
{
    uint64_t filter[64] = {0};
    for (size_t i = 0; i < count; i++)
        filter[(uintptr_t)addresses[i] / 64 % 64] |= 1ULL << (uintptr_t)addresses[i] % 64;
    size_t found = 0;
    for (size_t distance = 0; distance < words; distance++) {
        uintptr_t word = query->bottom[distance];
        if (!(filter[word / 64 % 64] >> word % 64 & 1) || word > ADDRESS_MASK)
            continue;
        size_t i = 0;
        while (i < count && (uintptr_t)addresses[i] != word)
            i++;
        if (i < count && found == MAX_PLACES)
            return 0;
        if (i < count)
            places[found++] = (uint64_t)distance << ADDRESS_BITS | word;
    }
    return found;
}

/* The same stack missed, so some of its places were leftovers. Returns false if true ones moved, as
 * below a frame that uses alloca. */
static bool drop_leftovers(struct entry *entry, const struct sb_stack_query *query,
                           void *const *addresses, size_t count, uint64_t *places)
{
    uint16_t kept = 0;
    for (size_t i = 0; i < entry->count; i++)
        if (holds(query, entry->places[i]))
            places[kept++] = entry->places[i];
    if (!covers(places, kept, addresses, count))
        return false;
    memcpy(entry->places, places, kept * sizeof *places);
    entry->count = kept;
    return true;
}

static void add(struct entry **bucket, const struct sb_stack_query *query, const uint64_t *places,
                size_t count, uint32_t id)
{
    struct entry *entry = allocate(entry_bytes(count));
    if (!entry)
        return;
    *entry = (struct entry){*bucket,         NULL,           query->key, query->quick_key, id,
                            (uint16_t)count, (uint16_t)count};
    memcpy(entry->places, places, count * sizeof *places);
    *bucket = entry;
}

uintptr_t sb_stack_end(const struct sb_stack_cache *cache, const struct sb_stack_query *query)
{
    uintptr_t bottom = (uintptr_t)query->bottom;
    return cache && bottom >= cache->low && bottom < cache->high ? cache->high : 0;
}

SB_APART void sb_stack_cache_learn(struct sb_stack_cache *cache, const struct sb_stack_query *query,
                                   void *const *addresses, size_t count, uint32_t id)
{
    if (!id || !count || !sb_stack_end(cache, query))
        return;
    uint64_t places[MAX_PLACES];
    struct entry **bucket = &cache->buckets[query->key.halves[0] % BUCKETS];
    size_t length = 0;
    for (struct entry *entry = *bucket; entry; entry = entry->next, length++)
        if (entry->id == id && has_key(entry, query) &&
            drop_leftovers(entry, query, addresses, count, places))
            return;
    size_t words = (cache->high - (uintptr_t)query->bottom) / sizeof(uintptr_t);
    if (length == MAX_PER_BUCKET || words > MAX_STACK_WORDS ||
        total_bytes + entry_bytes(MAX_PLACES) > MAX_TOTAL_BYTES)
        return;
    size_t place_count = find_places(query, words, addresses, count, places);
    if (covers(places, place_count, addresses, count))
        add(bucket, query, places, place_count, id);
}
