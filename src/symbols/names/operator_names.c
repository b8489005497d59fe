#include "symbols/names/operator_names.h"

#include "support/memory.h"
#include "support/text.h"

/* A symbol joins the operator and its overload with "_". Most overloads begin with a capital, and
 * the common ones that do not are made of these. A rare one stays in the name. */
static const char *const overloads[] = {
    "_out",    "_grad_input", "_dimname", "_int",        "_dim",         "_dims",      "_names",
    "_vec",    "_dtype",      "_self",    "_other",      "_stable",      "_src",       "_value",
    "_from",   "_float",      "_start",   "_start_step", "_correction",  "_generator", "_low",
    "_device", "_msg",        "_p",       "_tensor_lr",  "_output_mask", "_no_stats",
};

/* Operators whose own names end so. */
static const char whole_names[] =
    "affine_grid_generator cudnn_affine_grid_generator _copy_from unique_dim take_along_dim "
    "norm_except_dim special_legendre_polynomial_p";

static bool remove_overload(char *name)
{
    size_t bytes = strlen(name);
    for (size_t i = 0; i < SB_LENGTH(overloads) && strlen(name) == bytes; i++)
        sb_remove_suffix(name, overloads[i]);
    return strlen(name) < bytes;
}

char *sb_operator_name(const char *plain)
{
    const char *symbol = plain ? sb_after(plain, "at::_ops::") : NULL;
    if (!symbol)
        return NULL;
    char *whole = sb_format("aten::%.*s", (int)sb_identifier_bytes(symbol), symbol);
    char *name = whole + strlen("aten::");
    for (char *at = name; *at; at++)
        if (at > name && *at == '_' && isupper((unsigned char)at[1]))
            at[0] = at[1] = '\0';
    while (!sb_is_one_of(name, whole_names) && remove_overload(name))
        continue;
    return whole;
}
