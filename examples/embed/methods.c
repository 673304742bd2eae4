/* The IR that no script wrote: layouts, helpers, and the methods behind fields, `size` and calls of
 * values. */
#include <stddef.h>
#include <string.h>

#include "lower.h"

static const char helpers[] =
    "func @box(%number: f64) -> any {\n"
    "  %box = new : @Num\n"
    "  set \"value\" %box, %number\n"
    "  %value = cast %box : any\n"
    "  return %value\n"
    "}\n"
    "func @unbox(%value: any) -> f64 {\n"
    "  %ok = isa @Num %value\n"
    "  check #256 \"expected Num\" %ok\n"
    "  %box = cast.unchecked %value : @Num\n"
    "  %number = get.unchecked \"value\" %box\n"
    "  return %number\n"
    "}\n"
    "func @box_truth(%truth: bool) -> any {\n"
    "  %box = new : @Bool\n"
    "  set \"value\" %box, %truth\n"
    "  %value = cast %box : any\n"
    "  return %value\n"
    "}\n"
    "func @unbox_truth(%value: any) -> bool {\n"
    "  %ok = isa @Bool %value\n"
    "  check #256 \"expected Bool\" %ok\n"
    "  %box = cast.unchecked %value : @Bool\n"
    "  %truth = get.unchecked \"value\" %box\n"
    "  return %truth\n"
    "}\n"
    "func @to_index(%number: f64) -> i64 {\n"
    "  %index = convert %number : i64\n"
    "  %back = convert %index : f64\n"
    "  %ok = eq %back, %number\n"
    "  check #256 \"{f} is not a whole number\" %ok, %number\n"
    "  return %index\n"
    "}\n"
    "func @own(%value: any) -> any { ; as push_owned does\n"
    "  %is_num = isa @Num %value\n"
    "  if %is_num {\n"
    "    %number = call @unbox(%value)\n"
    "    %copy = call @box(%number)\n"
    "    return %copy\n"
    "  }\n"
    "  return %value\n"
    "}\n";

static void write_array_layout(Text* text, int rank) {
  const size_t data = offsetof(Array, shape) + rank * sizeof(int64_t);
  text_add(text, "size %zu array f64[", data);
  for (int axis = 1; axis < rank; ++axis) text_add(text, ":, ");
  text_add(text, "::1] shape %zu data %zu\n", offsetof(Array, shape), data);
}

static void write_record_layout(Text* text, const Type* type) {
  text_add(text, "size %zu {", sizeof(Record) + type->field_count * sizeof(Object*));
  for (int k = 0; k < type->field_count; ++k) {
    text_add(text, "%s %s: any at %zu", k > 0 ? "," : "", type->fields[k]->text,
             offsetof(Record, fields) + k * sizeof(Object*));
  }
  text_add(text, " }\n");
}

static void write_layout(Text* text, const Type* type) {
  text_add(text, "layout @%s ", type->name);
  if (type->kind == TYPE_NUM || type->kind == TYPE_BOOL) {
    text_add(text, "size %zu { value: %s at %zu }\n", sizeof(Box),
             type->kind == TYPE_NUM ? "f64" : "bool", offsetof(Box, as));
  } else if (type->kind == TYPE_ARRAY) {
    write_array_layout(text, type->rank);
  } else if (type->kind == TYPE_PULLBACK) {
    /* With no fields declared it is opaque: a shadow shares it, as it does a Str. */
    text_add(text, "size %zu { }\n", sizeof(Pullback));
  } else {
    write_record_layout(text, type);
  }
}

void write_prelude(const Vm* vm, Text* text) {
  text_add(text, "%s", helpers);
  for (const Type* type = vm->types; type; type = type->next) {
    if (type != vm->nil) write_layout(text, type);
  }
}

Text write_entry(bool unboxed) {
  Text text = {0};
  text_add(&text,
           "func @entry(%%f: any, %%x: any) -> %s {\n"
           "  %%y = dynamic \"" CALL_VALUE
           "\"(%%f, %%x)\n"
           "%s"
           "}\n",
           unboxed ? "f64" : "any",
           unboxed ? "  %number = call @unbox(%y)\n  return %number\n" : "  return %y\n");
  return text;
}

static void write_accessor(Text* text, const Type* type, const char* field, bool assigns) {
  text_add(text,
           assigns ? "func @assign(%%record: @%s, %%value: any) -> any {\n"
                     "  set \"%s\" %%record, %%value\n"
                     "  return zero:any\n"
                     "}\n"
                   : "func @read(%%record: @%s) -> any {\n"
                     "  %%value = get \"%s\" %%record\n"
                     "  return %%value\n"
                     "}\n",
           type->name, field);
}

static void write_size(Text* text, const Type* type, int count) {
  text_add(text, "func @size(%%array: @%s%s) -> any {\n", type->name,
           count == 2 ? ", %which: any" : "");
  text_add(text, "  %%axis = %s\n", count == 2 ? "call @unbox(%which)" : "add 0.0, 0.0");
  text_add(text, "  %%elements = elements %%array\n  %%size = block ^found -> i64 {\n");
  for (int axis = 0; axis < type->rank; ++axis) {
    text_add(text, "  %%wanted%d = eq %%axis, %d.0\n", axis, axis);
    text_add(text, "  if %%wanted%d {\n", axis);
    text_add(text, "    %%size%d = dim #%d %%elements\n", axis, axis);
    text_add(text, "    break ^found %%size%d\n  }\n", axis);
  }
  text_add(text, "  fail #256 \"%s has no axis {f}\" %%axis\n  }\n", type->name);
  text_add(text, "  %%number = convert %%size : f64\n  %%value = call @box(%%number)\n");
  text_add(text, "  return %%value\n}\n");
}

/* A named function that is called as a value acts like the closure fn(a, b) => name(a, b). */
static Text write_forwarder(Vm* vm, const Type* type, int count) {
  Node arguments[MAX_ARGUMENTS];
  for (int k = 0; k < count; ++k) {
    Node* next = k + 1 < count ? &arguments[k + 1] : NULL;
    arguments[k] = (Node){.kind = NODE_VARIABLE, .slot = k, .next = next};
  }
  Node* first = count > 0 ? arguments : NULL;
  Node call = {.kind = NODE_CALL_NAME, .name = type->function, .first = first, .count = count};
  Node body = {.kind = NODE_RETURN, .first = &call, .count = 1};
  const Function function = {.parameter_count = count, .slot_count = count, .body = &body};
  return lower_function(vm, &function, type);
}

bool write_method(Vm* vm, const char* name, Type* const* types, int count, Text* function) {
  const Type* first = count > 0 ? types[0] : vm->nil;
  if (strcmp(name, CALL_VALUE) == 0) {
    if (first->function) *function = write_forwarder(vm, first, count - 1);
    if (first->code && first->code->parameter_count == count - 1) {
      *function = lower_function(vm, first->code, first);
    }
  } else if (name[0] == '.' || name[0] == '=') {
    const Name* field = intern(vm, name + 1, strlen(name + 1));
    if (first != vm->pullback && find_field(first, field) >= 0) {
      write_accessor(function, first, field->text, name[0] == '=');
    }
  } else if (strcmp(name, "size") == 0) {
    if (first->kind == TYPE_ARRAY && count <= 2) write_size(function, first, count);
  } else {
    Function* method = NULL;
    if (!find_method(vm, intern(vm, name, strlen(name)), types, count, &method)) return false;
    if (method) *function = lower_function(vm, method, NULL);
  }
  return true;
}
