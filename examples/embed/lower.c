/* Lowers one function, in one walk that mirrors eval.c. Mote's variables are the IR's `var`s and
 * its control is structured, so there is no SSA to build. Each operation carries its place in the
 * script, which is what Adjoin's errors then name. */
#include "lower.h"

#include <inttypes.h>
#include <string.h>

/* The text of an operand, such as "%7" or "2.5", or of several with commas between. */
typedef const char* Operand;

typedef struct {
  Vm* vm;
  Text text;
  Arena operands;
  int names; /* how many values and labels there are */
  int indent;
  int loop; /* the label of the innermost */
} Lowerer;

static Operand lower_value(Lowerer* l, const Node* node);
static Operand lower_number(Lowerer* l, const Node* node);
static bool lower_statement(Lowerer* l, const Node* node);

/* ---- Writing lines ---- */

static void write_place(Lowerer* l, Place place) {
  if (!place.file) return;
  text_add(&l->text, " at \"");
  for (const char* c = place.file; *c; ++c) {
    text_add(&l->text, strchr("\"\\\n", *c) ? "\\%c" : "%c", *c == '\n' ? 'n' : *c);
  }
  text_add(&l->text, "\":%d:%d", place.line, place.column);
}

static Operand new_name(Lowerer* l) { return arena_format(&l->operands, "%%%d", l->names++); }

/* A format that ends in "{" opens a region, and one that starts with "}" closes one. */
static void write_line(Lowerer* l, const Node* at, Operand result, const char* format,
                       va_list arguments) {
  const bool opens = format[strlen(format) - 1] == '{';
  if (format[0] == '}') --l->indent;
  text_add(&l->text, "%*s", 2 * l->indent, "");
  if (result) text_add(&l->text, "%s = ", result);
  text_add_list(&l->text, format, arguments);
  if (opens) l->text.length -= strlen(" {");
  if (at) write_place(l, at->place);
  text_add(&l->text, "%s", opens ? " {\n" : "\n");
  l->indent += opens;
}

PRINTF_LIKE(3) static void emit(Lowerer* l, const Node* at, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_line(l, at, NULL, format, arguments);
  va_end(arguments);
}

PRINTF_LIKE(3) static Operand define(Lowerer* l, const Node* at, const char* format, ...) {
  const Operand result = new_name(l);
  va_list arguments;
  va_start(arguments, format);
  write_line(l, at, result, format, arguments);
  va_end(arguments);
  return result;
}

static Operand join(Lowerer* l, Operand list, Operand item) {
  return list[0] ? arena_format(&l->operands, "%s, %s", list, item) : item;
}

/* Lowers `node` and the siblings after it. */
static Operand lower_list(Lowerer* l, const Node* node, Operand (*lower)(Lowerer*, const Node*)) {
  Operand list = "";
  for (; node; node = node->next) list = join(l, list, lower(l, node));
  return list;
}

/* Adjoin fails here only if this is reached, so the rest of the function can still be used. */
static Operand unsupported(Lowerer* l, const Node* node, const char* what) {
  const Operand never = define(l, NULL, "block -> any {");
  emit(l, node, "unsupported \"%s cannot be differentiated\"", what);
  emit(l, NULL, "}");
  return never;
}

/* ---- Numbers and truths ---- */

static Operand spell_number(Lowerer* l, double number) {
  const Operand digits = arena_format(&l->operands, "%.17g", number);
  return strpbrk(digits, ".en") ? digits : arena_format(&l->operands, "%s.0", digits);
}

static Operand lower_index(Lowerer* l, const Node* node) {
  return define(l, node, "call @to_index(%s)", lower_number(l, node));
}

/* Gives "%elements[%i, %j]". */
static Operand lower_element(Lowerer* l, const Node* node) {
  const char* layout = l->vm->arrays[node->count - 1]->name;
  const Operand value = lower_value(l, node->first);
  const Operand ok = define(l, node, "isa @%s %s", layout, value);
  emit(l, node, "check #256 \"expected %s\" %s", layout, ok);
  const Operand array = define(l, node, "cast.unchecked %s : @%s", value, layout);
  const Operand elements = define(l, node, "elements %s", array);
  const Operand indices = lower_list(l, node->first->next, lower_index);
  return arena_format(&l->operands, "%s[%s]", elements, indices);
}

/* The built-in function that a node calls, if it is such a call. */
static const Builtin* builtin_of(const Node* node) {
  const Builtin* builtin = node->kind == NODE_CALL_NAME ? node->name->builtin : NULL;
  return builtin && takes(builtin, node->count) ? builtin : NULL;
}

static Operand lower_number(Lowerer* l, const Node* node) {
  const Builtin* builtin = builtin_of(node);
  if (node->kind == NODE_NUMBER) return spell_number(l, node->number);
  if (node->kind == NODE_INDEX) return define(l, node, "load %s", lower_element(l, node));
  if (node->kind == NODE_ARITHMETIC || (builtin && builtin->lowering == LOWER_MATH)) {
    const char* opcode = builtin ? builtin->name : node->op->opcode;
    return define(l, node, "%s %s", opcode, lower_list(l, node->first, lower_number));
  }
  return define(l, node, "call @unbox(%s)", lower_value(l, node));
}

static Operand lower_truth(Lowerer* l, const Node* node) {
  const Node* first = node->first;
  switch (node->kind) {
    case NODE_TRUTH:
      return node->number != 0 ? "true" : "false";
    case NODE_COMPARE:
      return define(l, node, "%s %s", node->op->opcode, lower_list(l, first, lower_number));
    case NODE_NOT:
      return define(l, node, "not %s", lower_truth(l, first));
    case NODE_IS:
      if (node->type == l->vm->nil) return define(l, node, "is_null %s", lower_value(l, first));
      return define(l, node, "isa @%s %s", node->type->name, lower_value(l, first));
    case NODE_AND:
    case NODE_OR: {
      const Operand result = define(l, node, "if %s {", lower_truth(l, first));
      emit(l, NULL, "yield %s", node->kind == NODE_AND ? lower_truth(l, first->next) : "true");
      emit(l, NULL, "} else {");
      emit(l, NULL, "yield %s", node->kind == NODE_OR ? lower_truth(l, first->next) : "false");
      emit(l, NULL, "}");
      return result;
    }
    default:
      return define(l, node, "call @unbox_truth(%s)", lower_value(l, node));
  }
}

/* ---- Values ---- */

static Operand as_any(Lowerer* l, Operand object) {
  return define(l, NULL, "cast %s : any", object);
}

static Operand lower_owned(Lowerer* l, const Node* node) {
  return define(l, node, "call @own(%s)", lower_value(l, node));
}

static Operand lower_construction(Lowerer* l, const Node* node, const Type* type) {
  const Operand record = define(l, node, "new : @%s", type->name);
  int k = 0;
  for (const Node* field = node->first; field; field = field->next, ++k) {
    emit(l, node, "set \"%s\" %s, %s", type->fields[k]->text, record, lower_owned(l, field));
  }
  return as_any(l, record);
}

/* The indices of the element at `offset` in an array literal, or its shape if that is negative. */
static Operand spell_indices(Lowerer* l, const Node* array, int64_t offset) {
  Operand list = "";
  int64_t stride = array->count;
  for (int axis = 0; axis < array->type->rank; ++axis) {
    int64_t number = array->shape[axis];
    if (offset >= 0) {
      stride /= array->shape[axis];
      number = offset / stride % array->shape[axis];
    }
    list = join(l, list, arena_format(&l->operands, "%" PRId64, number));
  }
  return list;
}

static Operand lower_array(Lowerer* l, const Node* node) {
  const Operand array =
      define(l, node, "new %s : @%s", spell_indices(l, node, -1), node->type->name);
  const Operand elements = define(l, node, "elements %s", array);
  int64_t offset = 0;
  for (const Node* element = node->first; element; element = element->next) {
    const Operand number = lower_number(l, element);
    emit(l, element, "store %s[%s], %s", elements, spell_indices(l, node, offset++), number);
  }
  return as_any(l, array);
}

static Operand lower_named_call(Lowerer* l, const Node* node) {
  const char* name = node->name->text;
  const Builtin* builtin = builtin_of(node);
  if (constructs(node->name, node->count)) return lower_construction(l, node, node->name->type);
  switch (builtin ? builtin->lowering : LOWER_DISPATCH) {
    case LOWER_MATH:
      return define(l, node, "call @box(%s)", lower_number(l, node));
    case LOWER_ZEROS: {
      const Operand shape = lower_list(l, node->first, lower_index);
      return as_any(l, define(l, node, "new %s : @%s", shape, l->vm->arrays[node->count]->name));
    }
    case LOWER_DISPATCH:
      return define(l, node, "dynamic \"%s\"(%s)", name, lower_list(l, node->first, lower_value));
    case LOWER_HOST_READS:
      emit(l, node, "host.reads \"%s\"(%s)", name, lower_list(l, node->first, lower_value));
      return "zero:any";
    case LOWER_HOST:
      return define(l, node, "host \"%s\"(%s) : any", name,
                    lower_list(l, node->first, lower_value));
    default:
      return unsupported(l, node, name);
  }
}

static Operand lower_value(Lowerer* l, const Node* node) {
  const Node* first = node->first;
  switch (node->kind) {
    case NODE_NIL:
      return "zero:any";
    case NODE_VARIABLE:
      return define(l, NULL, "read %%slot%d", node->slot);
    case NODE_STRING: /* no address may be in the IR, so the host is asked for the object */
      return define(l, node, "host \"" STRING_LITERAL "\"(%d) : any", node->name->id);
    case NODE_NUMBER:
    case NODE_ARITHMETIC:
    case NODE_INDEX:
      return define(l, node, "call @box(%s)", lower_number(l, node));
    case NODE_ARRAY:
      return lower_array(l, node);
    case NODE_FIELD:
      return define(l, node, "dynamic \".%s\"(%s)", node->name->text, lower_value(l, first));
    case NODE_CONSTRUCT:
      return lower_construction(l, node, node->type);
    case NODE_CALL_NAME:
      return lower_named_call(l, node);
    case NODE_CALL_VALUE:
      return define(l, node, "dynamic \"" CALL_VALUE "\"(%s)", lower_list(l, first, lower_value));
    default:
      return define(l, node, "call @box_truth(%s)", lower_truth(l, node));
  }
}

/* ---- Statements ---- */

static void lower_assignment(Lowerer* l, const Node* value, const Node* target) {
  if (target->kind == NODE_VARIABLE) {
    emit(l, NULL, "write %%slot%d, %s", target->slot, lower_value(l, value));
  } else if (target->kind == NODE_INDEX) {
    const Operand number = lower_number(l, value);
    emit(l, target, "store %s, %s", lower_element(l, target), number);
  } else {
    const Operand owned = lower_owned(l, value);
    const Operand record = lower_value(l, target->first);
    define(l, target, "dynamic \"=%s\"(%s, %s)", target->name->text, record, owned);
  }
}

static void lower_while(Lowerer* l, const Node* node, int label) {
  emit(l, node, "while ^%d {", label);
  const Operand done = define(l, node, "not %s", lower_truth(l, node->first));
  emit(l, node, "if %s {", done);
  emit(l, NULL, "break ^%d", label);
  emit(l, NULL, "}");
  if (lower_statement(l, node->first->next)) emit(l, NULL, "yield true");
  emit(l, NULL, "}");
}

static void lower_for(Lowerer* l, const Node* node, int label) {
  const Operand low = lower_index(l, node->first);
  const Operand high = lower_index(l, node->first->next);
  const Operand index = new_name(l);
  emit(l, node, "for ^%d %s in %s to %s {", label, index, low, high);
  const Operand number = define(l, NULL, "convert %s : f64", index);
  emit(l, NULL, "write %%slot%d, %s", node->slot, define(l, node, "call @box(%s)", number));
  lower_statement(l, node->first->next->next);
  emit(l, NULL, "}");
}

static void lower_loop(Lowerer* l, const Node* node) {
  const int outer = l->loop;
  l->loop = l->names++;
  (node->kind == NODE_FOR ? lower_for : lower_while)(l, node, l->loop);
  l->loop = outer;
}

static void lower_if(Lowerer* l, const Node* node) {
  const Node* then = node->first->next;
  emit(l, node, "if %s {", lower_truth(l, node->first));
  lower_statement(l, then);
  if (then->next) {
    emit(l, NULL, "} else {");
    lower_statement(l, then->next);
  }
  emit(l, NULL, "}");
}

static void lower_try(Lowerer* l, const Node* node) {
  const Operand caught = new_name(l);
  emit(l, node, "try {");
  lower_statement(l, node->first);
  emit(l, NULL, "} catch(%s, %s) {", new_name(l), caught);
  emit(l, NULL, "write %%slot%d, %s", node->slot, caught);
  lower_statement(l, node->first->next);
  emit(l, NULL, "}");
}

/* False if it ends in an exit, after which its region may hold nothing more. */
static bool lower_statement(Lowerer* l, const Node* node) {
  switch (node->kind) {
    case NODE_BLOCK:
      for (const Node* child = node->first; child; child = child->next) {
        if (!lower_statement(l, child)) return false;
      }
      return true;
    case NODE_BREAK:
      emit(l, NULL, "break ^%d", l->loop);
      return false;
    case NODE_RETURN:
      emit(l, NULL, "return %s", lower_value(l, node->first));
      return false;
    case NODE_THROW:
      emit(l, node, "fail #257 \"nil was thrown\" %s", lower_value(l, node->first));
      return false;
    case NODE_ASSIGN:
      lower_assignment(l, node->first, node->first->next);
      return true;
    case NODE_IF:
      lower_if(l, node);
      return true;
    case NODE_WHILE:
    case NODE_FOR:
      lower_loop(l, node);
      return true;
    case NODE_TRY:
      lower_try(l, node);
      return true;
    case NODE_DEFINE:
      unsupported(l, node, "defining a method");
      return true;
    default:
      lower_value(l, node);
      return true;
  }
}

Text lower_function(Vm* vm, const Function* function, const Type* closure) {
  Lowerer lowerer = {.vm = vm};
  Lowerer* l = &lowerer;
  Operand parameters = closure ? arena_format(&l->operands, "%%self: @%s", closure->name) : "";
  for (int k = 0; k < function->parameter_count; ++k) {
    parameters = join(l, parameters, arena_format(&l->operands, "%%argument%d: any", k));
  }
  emit(l, &(Node){.place = function->place}, "func @method(%s) -> any {", parameters);
  for (int k = 0; k < function->slot_count; ++k) {
    if (k < function->parameter_count) {
      emit(l, NULL, "%%slot%d = var %%argument%d", k, k);
    } else {
      emit(l, NULL, "%%slot%d = var zero:any", k);
    }
  }
  for (int k = 0; closure && k < closure->field_count; ++k) {
    const Operand captured = define(l, NULL, "get \"%s\" %%self", closure->fields[k]->text);
    emit(l, NULL, "write %%slot%d, %s", function->capture_slots[k], captured);
  }
  if (lower_statement(l, function->body)) emit(l, NULL, "return zero:any");
  emit(l, NULL, "}");
  arena_free(&l->operands);
  return l->text;
}
