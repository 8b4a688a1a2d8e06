/* Parses and highlights C files. Arguments: ROUNDS QUERY FILE... */
#include "../read_file.h"
#include "tree_sitter/api.h"

const TSLanguage *tree_sitter_c(void);

int main(int argc, char **argv) {
    if (argc < 4) return fprintf(stderr, "usage: %s ROUNDS QUERY FILE...\n", argv[0]), 2;
    size_t size;
    uint32_t at;
    uint64_t checksum = 0;
    TSQueryError error;
    char *text = read_file(argv[2], &size);
    TSQuery *query = ts_query_new(tree_sitter_c(), text, size, &at, &error);
    if (!query) return fprintf(stderr, "%s: bad query at byte %u\n", argv[2], at), 1;
    TSQueryCursor *cursor = ts_query_cursor_new();
    TSParser *parser = ts_parser_new();
    ts_parser_set_language(parser, tree_sitter_c());
    for (int round = atoi(argv[1]); round > 0; round--)
        for (int i = 3; i < argc; i++) {
            text = read_file(argv[i], &size);
            TSTree *tree = ts_parser_parse_string(parser, NULL, text, size);
            ts_query_cursor_exec(cursor, query, ts_tree_root_node(tree));
            for (TSQueryMatch match; ts_query_cursor_next_capture(cursor, &match, &at);)
                checksum = checksum * 1000003 + match.pattern_index + ts_node_end_byte(match.captures[at].node);
            ts_tree_delete(tree);
            free(text);
        }
    printf("checksum %016llx\n", (unsigned long long)checksum);
    return 0;
}
