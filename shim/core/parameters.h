/* Turns a list of up to eleven (type, name) pairs into parameters, or into arguments. */
#pragma once

#define SB_PARAMETERS(...) SB_MAP(SB_DECLARE, __VA_ARGS__)
#define SB_ARGUMENTS(...) SB_MAP(SB_PASS, __VA_ARGS__)

#define SB_DECLARE(type, name) type name
#define SB_PASS(type, name) name

#define SB_JOIN(left, right) SB_JOIN_NOW(left, right)
#define SB_JOIN_NOW(left, right) left##right
#define SB_MAP(each, ...)                                                                          \
    SB_JOIN(SB_MAP_, SB_TWELFTH(__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ))                 \
    (each, __VA_ARGS__)
#define SB_TWELFTH(a, b, c, d, e, f, g, h, i, j, k, twelfth, ...) twelfth
#define SB_MAP_1(each, pair) each pair
#define SB_MAP_2(each, pair, ...) each pair, SB_MAP_1(each, __VA_ARGS__)
#define SB_MAP_3(each, pair, ...) each pair, SB_MAP_2(each, __VA_ARGS__)
#define SB_MAP_4(each, pair, ...) each pair, SB_MAP_3(each, __VA_ARGS__)
#define SB_MAP_5(each, pair, ...) each pair, SB_MAP_4(each, __VA_ARGS__)
#define SB_MAP_6(each, pair, ...) each pair, SB_MAP_5(each, __VA_ARGS__)
#define SB_MAP_7(each, pair, ...) each pair, SB_MAP_6(each, __VA_ARGS__)
#define SB_MAP_8(each, pair, ...) each pair, SB_MAP_7(each, __VA_ARGS__)
#define SB_MAP_9(each, pair, ...) each pair, SB_MAP_8(each, __VA_ARGS__)
#define SB_MAP_10(each, pair, ...) each pair, SB_MAP_9(each, __VA_ARGS__)
#define SB_MAP_11(each, pair, ...) each pair, SB_MAP_10(each, __VA_ARGS__)
