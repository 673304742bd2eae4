// Version 1 of the format. A later one must leave a reader for this.
#include "runtime/store/bundle.h"

#include <set>

namespace adjoin::runtime::store {
namespace {

constexpr Format bundle_format{"ADJOINBU", 1, "a bundle"};
// Among a recipe's flags: a budget follows them.
constexpr std::uint32_t has_budget = 1U << 31;

void write_recipe(Writer& writer, const Bundle::Recipe& recipe) {
  writer.number(recipe.text);
  writer.text(recipe.source_name);
  writer.text(recipe.function);
  writer.number(recipe.mode);
  writer.number(recipe.flags | (recipe.tape_budget != 0 ? has_budget : 0) | (recipe.width << 32));
  if (recipe.tape_budget != 0) writer.number(recipe.tape_budget);
  writer.number(recipe.arguments.size());
  for (std::size_t k = 0; k < recipe.arguments.size(); ++k) {
    writer.number(recipe.arguments[k]);
    writer.number(recipe.unmodified[k]);
  }
  writer.number(recipe.results.size());
  for (const adjoin_activity activity : recipe.results) writer.number(activity);
}

Bundle::Recipe read_recipe(Reader& reader, std::size_t texts) {
  const auto activity = [&] {
    return static_cast<adjoin_activity>(reader.number(ADJOIN_MIXED_DUPLICATED));
  };
  Bundle::Recipe recipe{.text = reader.number(),
                        .source_name = std::string(reader.text()),
                        .function = std::string(reader.text()),
                        .mode = static_cast<adjoin_mode>(reader.number(ADJOIN_PULLBACK))};
  const std::uint64_t flags_and_width = reader.number();
  recipe.flags = static_cast<std::uint32_t>(flags_and_width) & ~has_budget;
  recipe.width = flags_and_width >> 32;
  if ((flags_and_width & has_budget) != 0) recipe.tape_budget = reader.number();
  if (recipe.text >= texts) malformed();
  for (std::size_t left = reader.count(); left > 0; --left) {
    recipe.arguments.push_back(activity());
    recipe.unmodified.push_back(static_cast<std::uint8_t>(reader.number(1)));
  }
  for (std::size_t left = reader.count(); left > 0; --left) recipe.results.push_back(activity());
  return recipe;
}

}  // namespace

std::string Bundle::write() const {
  Writer writer;
  writer.number(texts.size());
  for (const std::string& text : texts) writer.text(text);
  writer.number(items.size());
  for (const Item& item : items) {
    writer.text(item.name);
    writer.text(item.data);
    writer.number(item.recipe ? 1 : 0);
    if (item.recipe) write_recipe(writer, *item.recipe);
  }
  writer.number(code.size());
  for (const auto& [key, piece] : code) {
    writer.key(key);
    piece.origin.write(writer);
    writer.text(piece.bytes);
  }
  return seal(bundle_format, writer.bytes);
}

Bundle Bundle::read(std::string_view sealed) {
  Reader reader(unseal(bundle_format, sealed));
  Bundle bundle;
  for (std::size_t left = reader.count(); left > 0; --left)
    bundle.texts.emplace_back(reader.text());
  std::set<std::string> names;
  for (std::size_t left = reader.count(); left > 0; --left) {
    Item item{std::string(reader.text()), std::string(reader.text())};
    if (reader.number(1) != 0) item.recipe = read_recipe(reader, bundle.texts.size());
    // A host asks for an item by its name, as a C string.
    if (item.name.find('\0') != std::string::npos || !names.insert(item.name).second) malformed();
    bundle.items.push_back(std::move(item));
  }
  for (std::size_t left = reader.count(); left > 0; --left) {
    const Key key = reader.key();
    bundle.code.emplace(key, Code{Origin::read(reader), std::string(reader.text())});
  }
  reader.expect_end();
  return bundle;
}

}  // namespace adjoin::runtime::store
