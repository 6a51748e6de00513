#include "formats/yaml_text.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum { LONGEST_LIST = 4096 };

static const char *text_of(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

/* A list, as the text of an option. */
typedef struct joined {
    yaml_document_t *document;
    char text[LONGEST_LIST];
    size_t used; /* it is the text's size if something did not fit */
} joined;

static void append(joined *self, const char *text) {
    const int length = snprintf(self->text + self->used, LONGEST_LIST - self->used, "%s", text);
    self->used = MIN(self->used + (size_t)length, LONGEST_LIST);
}

typedef bool joiner(joined *self, const yaml_node_t *node);

static const char *separator_between(const yaml_node_t *first, const yaml_node_t *second) {
    return first->type == YAML_MAPPING_NODE || second->type == YAML_MAPPING_NODE ? "; "
           : text_of(first) && text_of(second)                                   ? ","
                                                                                 : " ";
}

static bool join_value(joined *self, const yaml_node_t *node) {
    if (text_of(node))
        append(self, text_of(node));
    return text_of(node) && self->used < LONGEST_LIST;
}

/* A plain value counts as a list of one. */
static bool join_items(joined *self, const yaml_node_t *list, joiner *join_item) {
    if (list->type != YAML_SEQUENCE_NODE)
        return join_value(self, list);
    const yaml_node_t *previous = NULL;
    for (const yaml_node_item_t *item = list->data.sequence.items.start;
         item < list->data.sequence.items.top; item++) {
        const yaml_node_t *next = yaml_document_get_node(self->document, *item);
        append(self, previous ? separator_between(previous, next) : "");
        if (!join_item(self, next))
            return false;
        previous = next;
    }
    return true;
}

static bool join_row(joined *self, const yaml_node_t *row) {
    return join_items(self, row, join_value);
}

static bool join_named_lists(joined *self, const yaml_node_t *mapping) {
    if (mapping->type != YAML_MAPPING_NODE)
        return join_value(self, mapping);
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        append(self, pair > mapping->data.mapping.pairs.start ? "; " : "");
        if (!join_value(self, yaml_document_get_node(self->document, pair->key)))
            return false;
        append(self, " ");
        if (!join_items(self, yaml_document_get_node(self->document, pair->value), join_row))
            return false;
    }
    return true;
}

/* A mapping to plain values is a group of indented settings, and no list. */
static bool join_list(joined *self, const yaml_node_t *list) {
    if (list->type != YAML_MAPPING_NODE)
        return join_items(self, list, join_named_lists);
    const yaml_node_pair_t *first = list->data.mapping.pairs.start;
    return first < list->data.mapping.pairs.top &&
           !text_of(yaml_document_get_node(self->document, first->value)) &&
           join_named_lists(self, list);
}

static spx_status visit_pair(yaml_document_t *document, const yaml_node_pair_t *pair,
                             yaml_visitor *visit, void *context) {
    const char *name = text_of(yaml_document_get_node(document, pair->key));
    const yaml_node_t *value = yaml_document_get_node(document, pair->value);
    joined list = {document};
    const bool is_flat = name && (text_of(value) || join_list(&list, value));
    if (list.used == LONGEST_LIST)
        return FAIL(SPX_ERROR_INPUT,
                    "the list '%s' is longer than %d letters; give fewer values, or round them",
                    name, LONGEST_LIST - 1);
    if (!is_flat)
        return FAIL(SPX_ERROR_INPUT,
                    "'%s' holds more than a value or a list; write each setting "
                    "as name: value, without indentation, and each shape as name: [values]",
                    name ? name : "");
    return visit(context, name,
                 is_null(value)   ? NULL
                 : text_of(value) ? text_of(value)
                                  : list.text);
}

static spx_status visit_document(const char *path, yaml_document_t *document, yaml_visitor *visit,
                                 void *context) {
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (is_null(root))
        return SPX_OK;
    if (root->type != YAML_MAPPING_NODE)
        return FAIL(SPX_ERROR_INPUT,
                    "%s, line %zu: this is not a list of settings; write each as name: value, with "
                    "a space after the colon",
                    path, root->start_mark.line + 1);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const spx_status status = visit_pair(document, pair, visit, context);
        if (status != SPX_OK)
            return FAIL(status, "%s, line %zu: %s", path,
                        yaml_document_get_node(document, pair->key)->start_mark.line + 1,
                        spx_last_error());
    }
    return SPX_OK;
}

static spx_status syntax_error(const char *path, const yaml_parser_t *parser, FILE *stream) {
    if (ferror(stream))
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", path);
    if (parser->error == YAML_READER_ERROR)
        return FAIL(SPX_ERROR_INPUT, "%s is not UTF-8 text (%s at byte %zu); save it as UTF-8",
                    path, parser->problem, parser->problem_offset);
    const bool lacks_colon = parser->problem && strstr(parser->problem, "expected ':'");
    const size_t number = (lacks_colon ? parser->context_mark : parser->problem_mark).line + 1;
    char line[256] = "";
    rewind(stream);
    for (size_t at = 1; at <= number && fgets(line, sizeof line, stream);)
        at += strchr(line, '\n') != NULL;
    return FAIL(SPX_ERROR_INPUT,
                "%s, line %zu, \"%.*s\": %s; write each setting as name: value, without tabs or "
                "indentation",
                path, number, (int)strcspn(line, "\r\n"), line,
                strstr(line, "\xc2\xa0") ? "it has a non-breaking space"
                : parser->problem        ? parser->problem
                                         : "out of memory");
}

spx_status yaml_read_flat(const char *path, yaml_visitor *visit, void *context) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the path", path);
    yaml_parser_t parser;
    spx_status status = yaml_parser_initialize(&parser) ? SPX_OK : OUT_OF_MEMORY();
    if (status == SPX_OK)
        yaml_parser_set_input_file(&parser, stream);
    for (bool more = true; more && status == SPX_OK;) {
        yaml_document_t document;
        if (!yaml_parser_load(&parser, &document)) {
            status = syntax_error(path, &parser, stream);
            break;
        }
        more = yaml_document_get_root_node(&document) != NULL;
        if (more)
            status = visit_document(path, &document, visit, context);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    fclose(stream);
    return status;
}

void yaml_write_text(FILE *stream, const char *text) {
    fputc('"', stream);
    for (; *text; text++) {
        if (*text == '\n')
            fputs("\\n", stream);
        else if ((unsigned char)*text < ' ' || *text == '\x7f')
            fprintf(stream, "\\x%02x", *text);
        else
            fprintf(stream, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    }
    fputc('"', stream);
}

/* The length of the printable character at `bytes`, or 0. */
static int printable_length(const unsigned char *bytes) {
    if (bytes[0] < 0x80)
        return (bytes[0] >= ' ' && bytes[0] < 0x7f) || bytes[0] == '\t' || bytes[0] == '\n';
    const int length = bytes[0] >= 0xf8   ? 0
                       : bytes[0] >= 0xf0 ? 4
                       : bytes[0] >= 0xe0 ? 3
                       : bytes[0] >= 0xc0 ? 2
                                          : 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
    return code >= least[length] && code <= 0x10ffff && !reserved ? length : 0;
}

bool make_printable(char *text) {
    bool clean = true;
    while (*text) {
        const int length = printable_length((const unsigned char *)text);
        if (length == 0) {
            *text = '?';
            clean = false;
        }
        text += MAX(length, 1);
    }
    return clean;
}
