/* Every secret here is made up. In the tables, | stands between a command's words. */
#include "command_line/invocation.h"
#include "command_line/secrets.h"
#include "recording/format.h"
#include "support/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SECRET "plum7"

static const char *const with_secret[] = {
    "--key=plum7",
    "--token|plum7",
    "-token|plum7",
    "--apiKey|plum7",
    "--hf_auth_token|plum7",
    "--client-secret=plum7",
    "--passw|plum7",
    "--token-value|plum7",
    "--access-tokens|plum7",
    "--api-keys|plum7a|plum7b",
    "--password|-plum7",
    "--password|/plum7.abc",
    "--password|two plum7 words",
    "--token=a,plum7",
    "-p|plum7",
    "KEY=plum7",
    "PGPASSWORD=plum7",
    "OPENAI_KEY_2=plum7",
    "TOKEN_GITHUB=plum7a",
    "+logger.wandb.api_key=plum7",
    "-Ddb.password=plum7",
    "--env=HF_TOKEN=plum7",
    "--export=ALL,HF_TOKEN=plum7,A=1",
    "-env|HF_TOKEN|plum7",
    "--opts|TOKEN|plum7",
    "--model_args|pretrained=gpt2,token=plum7",
    "postgres://ann:plum7@db.example/x",
    "postgres://ann:a@b/plum7@db.example/x",
    "redis://:plum7@db.example",
    "https://plum7@git.example/x",
    "https://x.example/a?token=plum7&b=1",
    "https://x.example/a?X-Amz-Signature=plum7plum7",
    "https://x.example/hooks/T0/plum7Qz4Lm8Xc2Vb6Nn1Kj",
    "--proxy|ann:plum7@proxy.example:80",
    "--dsn|host=a password=plum7 user=b",
    "--dsn|Server=a;Pwd=plum7;Uid=b",
    "-H|Authorization: Bearer plum7",
    "-H|X-Api-Key: plum7",
    "--config|{\"a\": {\"api_key\": \"plum7\"}}",
    "sh|-c|export TOKEN=plum7; python a.py",
    "bash|-c|python a.py --token 'a plum7' && ls",
    "python|-c|login(token=\"plum7\")",
    "curl|-u|ann:plum7",
    "mysql|-pplum7",
    "hf_plum7MadeUpMadeUpMadeUp",
    "--from|ghp_plum7madeup",
    "plum7Qz4Lm8Xc2Vb6Nn1Kj",
    "-----BEGIN PRIVATE KEY-----\nplum7\n-----END PRIVATE KEY-----",
};

static const char *const ordinary[] = {
    "--max-tokens|100|--tokenizer|gpt2",
    "--max-tokens|100|train|--key|/etc/a.pem|twice",
    "--max_new_tokens=128|--tokens|100000|--tokens-dir|data/tokens",
    "--pad-token|<pad>|--eos_token|</s>|--eos-token-id|2",
    "--model|TheBloke/Mixtral-8x7B-Instruct-v0.1-GPTQ",
    "--keypoints|17|--sort-key|loss|--dataset-key|train|--num_key_value_heads|8",
    "--token-file|/run/token|--password-file|pw.txt|--key|/etc/a.pem",
    "--use-auth-token|--lr|0.1|--pin-memory|true",
    "-k|5|-p|0.9|-p|8080|-pthread",
    "--author|ann|--passes|3|--bypass|cache|--signature|serving_default",
    "--revision|0123456789abcdef0123456789abcdef01234567",
    "https://x.example:8080/a?page=2|tcp://node1:23456|git@git.example:a/b.git",
    "TOKENIZERS_PARALLELISM=false|data.keys=[image,label]",
    "--prompt|What is the key to a good life",
};

static char **words_of(const char *row)
{
    char *text = sb_format("program|%s", row);
    size_t bytes = strlen(text);
    for (char *bar = text; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    char **words = sb_split_words(text, bytes);
    free(text);
    return words;
}

/* As format 1 has it. */
static char *joined(const char *row)
{
    char *text = sb_format("program %s", row);
    for (char *bar = text; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return text;
}

static void assert_hidden(char *text)
{
    if (strstr(text, SECRET) || !strstr(text, SB_HIDDEN))
        fail_msg("not hidden: %s", text);
    free(text);
}

static void assert_gives(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void secrets_are_hidden(void **state)
{
    (void)state;
    for (size_t i = 0; i < SB_LENGTH(with_secret); i++) {
        char **words = words_of(with_secret[i]);
        char *old = joined(with_secret[i]);
        char *shown = sb_invocation_join(words);
        assert_gives(sb_hide_in_joined(shown), shown);
        assert_hidden(shown);
        assert_hidden(sb_invocation_encode("/", words));
        assert_hidden(sb_hide_in_joined(old));
        free(old);
        free(words);
    }
}

static void ordinary_arguments_stay(void **state)
{
    (void)state;
    for (size_t i = 0; i < SB_LENGTH(ordinary); i++) {
        char **words = words_of(ordinary[i]);
        char *plain = joined(ordinary[i]);
        assert_gives(sb_invocation_join(words), plain);
        assert_gives(sb_hide_in_joined(plain), plain);
        free(plain);
        free(words);
    }
}

static void only_the_secret_goes(void **state)
{
    (void)state;
    char **words = words_of("--token|plum7|--db|pg://ann:plum7@db/x|KEY=plum7|--steps|3");
    assert_gives(sb_invocation_join(words),
                 "program --token REDACTED --db pg://ann:REDACTED@db/x KEY=REDACTED --steps 3");
    free(words);
}

/* Without its @, the password would look like a port or a path. */
static void a_secret_that_format_1_cut_in_half_goes(void **state)
{
    (void)state;
    const char *end = " pg://ann:" SECRET;
    char *command = sb_format("%0*d%s", 1023 - (int)strlen(end), 0, end);
    command[1] = '.';
    char *shown = sb_hide_in_joined(command);
    assert_hidden(shown);
    free(command);
}

static void a_command_that_does_not_fit_is_not_kept_in_part(void **state)
{
    (void)state;
    char *row = sb_format("--name|%*s", (int)SB_MAX_STRING_BYTES, "x");
    char **words = words_of(row);
    assert_gives(sb_invocation_encode("/a", words), "2:/a");
    assert_gives(sb_invocation_join(words), "program --name ...");
    free(words);
    free(row);
}

static void source_loses_only_its_literal_secrets(void **state)
{
    (void)state;
    static const char *const kept[] = {
        "token = next_token.item()",
        "model(tokens, key=key).item()",
        "print(f\"token: {t.item()}\")",
        "sorted(batch[\"token\"].cpu(), key=\"name\")",
    };
    for (size_t i = 0; i < SB_LENGTH(kept); i++)
        assert_gives(sb_hide_in_source(kept[i]), kept[i]);
    assert_gives(sb_hide_in_source("load(\"m\", token=\"plum7\").cuda()"),
                 "load(\"m\", token=\"REDACTED\").cuda()");
    assert_hidden(sb_hide_in_source("put(x.cpu(), 'pg://ann:plum7@db/x')"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_hidden),
        cmocka_unit_test(ordinary_arguments_stay),
        cmocka_unit_test(only_the_secret_goes),
        cmocka_unit_test(a_secret_that_format_1_cut_in_half_goes),
        cmocka_unit_test(a_command_that_does_not_fit_is_not_kept_in_part),
        cmocka_unit_test(source_loses_only_its_literal_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
