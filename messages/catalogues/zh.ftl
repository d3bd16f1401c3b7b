# What is missing here is said in English.

## Marks that join other messages

item_separator = 、
clause_separator = ；
advised = {$message}；{$advice}
about = {$subject}：{$message}
in_row = 第 {$row} 行：{$message}
with_names = {$what}（{$names}）

## Why a row fails

fault_error_cell = 单元格是错误值
fault_formula_without_value = 公式没有保存计算结果，请打开工作簿后重新保存
fault_nul_character = 含有无法保存的 NUL 字符
fault_digits_lost = 数字单元格只保留 15 位，其余位数已丢失，请将该列设为文本后重新输入
fault_abbreviated = 该数字已被电子表格缩写，请将该列设为文本后重新保存
fault_looks_abbreviated = 像是被电子表格缩写的长数字，请将该列设为文本后重新保存
fault_error_text = 像是电子表格的错误值，而不是数据
fault_null_marker = 这是转储文件中表示空值的标记
fault_future_year = 该年份会被读作很久以后，请写成四位
fault_far_year = 该年份在很久以后，可能是笔误或其他历法的年份
fault_code_as_date = 电子表格似乎把编码变成了日期，请将该列设为文本后重新输入
fault_hex_text = 这些数字会按文本保存；如果是十六进制，请在前面加上 0x
fault_unlike_fields = 应为对象，且各键都是该列类型的字段
fault_mixed_unit = 表格中显示的单位是 {$found}，而上方是 {$expected}
fault_ambiguous_hour = 该时间因时钟调整而重复或不存在，请加上时差，如 +01:00
fault_other_scope = 此行不属于本次导入的范围
fault_primary_key_change = 已有记录的主键与此不同，更新不会修改主键
fault_maybe_listed = 第 {$row} 行的键无法读取，因此没有移除该记录
fault_disagrees = 与键相同的第 {$first_row} 行不一致
fault_maybe_incomplete = 第 {$row} 行可能属于这条记录，但它的键无法读取
fault_record_too_large = 一条记录最多 {$rows} 行、{$megabytes} MiB
fails_with_record = 随所在记录一同失败，请看第 {$row} 行
fault_changed_since_export = 该记录在导出后已被修改或删除，请重新导出后再修改
fault_newer_than_export = 该记录是导出之后写入的，保持不变
fault_no_unit = 应为带单位的时长，如 2 days 或 1:30:00
fault_inexact = {$type_name} 无法完整保存该值，会被舍入或截断
fault_not_an_integer = 应为整数
fault_not_a_number = 应为数字
fault_mixed_currency = 货币符号应与表头或上方一致（{$expected}）
fault_either_order = 无法判断是日在前还是月在前，请写成 2024-01-31 的形式
fault_either_mark = 无法判断其中的符号是小数点还是千位分隔符，请写成 1234 或 1.2340 的形式
fault_not_a_date = 应为日期，如 2024-01-31
fault_no_such_day = 日历上没有这一天
fault_number_for_date = 这是普通数字，请将单元格设为日期格式后重新保存
fault_unlike_date_format = 日期应写成 {$example} 的形式
fault_unclear_list = 列表各项之间应只用一种符号分隔，如 a, b, c
fault_column_lacking = 这是新增的行，必须有此列，但文件中没有
fault_date_has_time = 应为不带时间的日期
fault_not_a_time = 应为时间，如 14:30:00
fault_not_a_timestamp = 应为日期和时间，如 2024-01-31 14:30:00
fault_unexpected_offset = 该列不保存时区，应为不带时区的时间
fault_not_a_boolean = 应为 是/否、true/false 或 1/0
fault_not_a_uuid = 应为 32 位十六进制的 UUID
fault_not_json = 应为 JSON
fault_invalid_value = 应为有效的 {$type_name}
fault_required = 不能为空
fault_too_long = 最多 {$max} 个字符，实际 {$length} 个
fault_foreign_key = {$table} 中没有对应的记录
fault_parent_missing = {$table} 和文件中可导入的行里都没有对应的记录
fault_identity_value = 该列由数据库自动编号，请留空
fault_no_partition = 表中没有能容纳该行的分区
fault_row_security = 行级安全策略不允许写入该行
fault_lookup_not_found = 在 {$lookup} 中未找到
fault_lookup_ambiguous = 在 {$lookup} 中匹配到多条记录
fault_lookup_unfit = 在 {$lookup} 中找到的键值无法存入 {$type_name} 类型的列
fault_key_exists = 表中已有相同键值的记录
fault_key_written = 本次导入已用其他值写入此键；如需更改，请另行导入
fault_key_repeated = 与第 {$first_row} 行的键值重复
fault_outside_scope = 该键值不可用
fault_changed_since = 该记录在导入后已被修改，保持不变
fault_key_unknown = 表中没有该键值的记录
fault_lookup_changed = 在 {$lookup} 中找到的记录在预检之后已有改动
fault_changed_since_missed = 该记录在被判定为缺失之后已被修改，保持不变
fault_referenced_since = 该记录已被 {$table} 引用，保持不变
fault_gone_since = 该记录在导入后已被删除
fault_unstorable_masked = 含有数据库编码 {$encoding} 无法保存的字符
fault_unstorable = 含有数据库编码 {$encoding} 无法保存的字符 "{$shown}" (U+{$number})
fault_not_a_multiple = 应为 1e{$zeros} 的整数倍
fault_too_many_decimals = {$scale ->
    [0] 不能有小数
   *[other] 最多 {$scale} 位小数
    }
fault_too_precise = {$digits ->
    [0] 秒数不能有小数
   *[other] 秒数最多 {$digits} 位小数
    }
fault_not_between = 应在 {$min} 到 {$max} 之间
fault_too_small = 不能小于 {$min}
fault_too_great = 不能大于 {$max}
fault_out_of_range = 超出该列类型的范围
fault_pattern_with_hint = 应为 {$hint}
fault_pattern = 不符合该列要求的写法
fault_not_allowed = 应为以下之一：{$choices}
fault_check = 不符合规则 {$constraint}
fault_check_with_expression = 不符合规则 {$constraint}，应满足 {$expression}
fault_refused = 数据库拒绝写入该行：{$reason}
fault_unexplained = 数据库拒绝写入该行
row_totals = 此行像是合计行，不会导入
row_footnote = 此行像是表格下方的备注，不会导入
row_repeats_header = 此行与表头重复，不会导入
row_of_second_table = 此行像是属于另一个表格，不会导入
row_broken = 此记录似乎被引号之外的换行截断了
row_unheaded = {$letters} 列有值，但没有表头，请补上表头或删除该值
row_malformed = 无法读取此记录：{$cause}
row_short = 此行只有 {$cells} 个单元格，而多数行有 {$width} 个，可能不完整
row_shifted = 此行的敏感值可能位于错误的表头之下，请重新输入每个被遮盖的单元格
row_left_out = 此行已被略过

## Reading a file

other_files = 只读取了 {$name}，压缩包中还有 {$others}
archive_empty = 压缩包是空的
archive_lacks_entry = 压缩包中没有 {$wanted}，只有 {$names}
archive_has_several = 压缩包中有多个文件：{$names}
entry_advice = 请用 --entry 指定其中之一
row_cut_off = {$shortness}，文件可能不完整
row_too_short = 它有 {$cells} 个单元格，而表头有 {$width} 个
row_too_long = 它有 {$cells} 个单元格，而表头有 {$width} 个，含有分隔符的值需要加引号
one_short_row = 第 {$first} 行的单元格比表头少，其余按空值读取
short_rows = 从第 {$first} 行起有 {$count} 行的单元格比表头少，其余按空值读取
quote_swallows_rows = {$cell} 中的引号（"）吞掉了下面的几行
quote_not_doubled = 单元格 {$cell} 内的引号（"）没有双写
rows_in_cell = 单元格 {$cell} 中的几行文字像是数据行，请检查其引号是否有误
backslashes = 单元格 {$cell} 中有反斜杠，在转储文件中它是转义符
backslashes_advice = 如果它们是转义符，请加上 --escape backslash
stray_quote = 第 {$number} 行的引号不符合 CSV 规则
quote_never_closed = 单元格 {$cell} 的引号（"）没有闭合
quote_advice = 如果引号只是普通文字，请加上 --quote none；如果引号用反斜杠转义，请加上 --escape backslash
separator_unfit = {$separator} 不能用作分隔符
separator_unfit_advice = 请使用引号和换行之外的符号
file_unreadable = 文件已损坏或无法读取，请重新保存或导出（{$cause}）
over_limit = 文件超出了大小限制（{$what}）
over_limit_advice = 请拆分文件，或调高 `limits.{$setting}`
not_this_encoding = 文件不是 {$tried} 编码的文本
encoding_advice = 请用 --encoding 指定编码，如 gbk 或 windows-1252
sheet_advice = 请用 --sheet 指定 {$sheets} 之一
password = 文件有密码保护，请另存一份不带密码的副本
disguised_format = 文件的实际格式无法读取（{$what}），请将表格另存为 xlsx 或 CSV
json_several_keys = JSON 的多个键下都有记录：{$keys}
json_record_advice = 请用 --record 指定其中之一
not_a_json_array = 它不是 JSON 数组
not_a_json_object = 它不是 JSON 对象
too_many_fields = 它有超过 {$most_members} 个字段
json_invalid = JSON 无效（{$cause}）
key_given_twice = `{$key}` 出现了不止一次
not_a_list = `{$key}` 不是对象列表
parquet_invalid_value = `{$name}` 不符合其 Parquet 类型
other_separator = 单元格似乎是用 {$found} 分隔的
other_separator_advice = 请用 --separator 指定它；如果这些符号是值的一部分，请指定 {$used}
single_quotes = {$letters} 列的值都带有单引号，引号会被一并保存
single_quotes_advice = 可用 --quote single 去掉它们
header_row_empty = 指定为表头的第 {$named} 行是空行
header_row_empty_advice = 请用 --header-row 另行指定
two_header_rows = 第 {$upper} 行和第 {$lower} 行已合并为一个表头
rows_above_header = 表头在第 {$number} 行，其上的第 {$row} 行像是数据，但不会被读取
header_row_advice = 请用 --header-row 指定表头所在的行
header_like_data = 第 {$number} 行会被当作表头，但它看起来和下面的数据一样
header_in_either_row = 表头可能在第 {$number} 行，也可能在第 {$other} 行
unclear_header_advice = 请用 --header-row 指定表头所在的行；如果没有表头，请用 --columns
row_counter_advice = 如需读取，请用 --header A=列名 指定
row_counter = A 列没有表头，只是行号，因此没有读取
row_counter_with_gaps = A 列没有表头，不会被读取，但其中的数字不连续，像是编号
inner_total = 第 {$number} 行像是合计行，但已按数据读取
sheet_without_columns = 工作表 {$name} 中没有所需的列（找到：{$found}）
format_names_columns = JSON、XML 和 Parquet 自带列名
columns_option_advice = --columns 只用于没有表头的文件
other_sheets_alike = 只会读取工作表 {$name}，而 {$alike} 中也有相同列的数据
other_sheets = 只读取了工作表 {$name}，{$others} 中也有数据
sheet_without_rows = 工作表 {$name} 中没有数据行，而 {$visible} 中有数据
other_sheets_advice = 请用 --sheet 指定要读取的工作表
unknown_encoding = {$label} 不是编码名称
unknown_encoding_advice = 可用 utf-8、gbk、shift_jis 或 windows-1252
no_such_sheet = 工作簿中没有工作表 {$wanted}
xml_lacks_record = XML 中没有 <{$record}>（找到：{$seen}）
xml_record_unknown = 无法确定 XML 中哪个元素是一行（找到：{$seen}）
xml_record_advice = 请用 --record 指定该元素
xml_mixed_content = `{$path}` 中混有文字和元素

## Headers and values

no_columns_to_create = 文件中没有可用于建表的列
commas_ambiguous = {$name} 列：其中的逗号可能是小数点、千位分隔符或列表的分隔符，因此定为文本
decimal_advice = 请用 --decimal point 或 --decimal comma 指定读法
text_but_for_word = {$name} 列定为文本；若没有“{$word}”，它会是 {$other}
null_word_advice = 如果它表示 NULL，请用 --null '{$word}' 指定
or_accept = {$advice}，或用 --accept {$code} 照常继续
accept_advice = 如果确实如此，请用 --accept {$code} 继续
mixed_percent = {$label} 列：{$percent} 按比例读取，即 12% 为 0.12，而{$other} 按原样读取，请统一写法
null_word = {$cell} 没有被当作空值
shown_text = {$cell} 已按表格显示的内容读取
marks_removed = {$cell} 中的不可见字符或防转换符号已被去除
merged_amount = {$cell} 与上一行合并，因此这几行都会保存完整的数额
rounded_results = {$count} 个公式结果已按该列的小数位数舍入
rounded = {$count} 个单元格已舍入，如{$cell}
rounded_seconds = {$count} 个单元格的秒数已舍入到六位小数，如{$cell}
percent = {$cell} 已按比例读取，即 12% 为 0.12
short_year = 年份只有两位，如{$cell}，已按 1970 至 2069 年读取
swapped_dates = 电子表格可能对调了日期单元格的日和月，如{$cell}，因为只有 12 日之后的日期仍是文本，请与原始数据核对
links = {$cell} 带有链接，链接的地址不会被读取
zone_in_header = 表头提到了时区，但不足以确定{$cell} 的时区
needs_rounding = {$cell} 的小数位数超过该列的上限
needs_time_zone = {$cell} 带有时区，而该列不保存时区
needs_date_format = {$cell} 的写法无法识别
in_column = {$label} 列：{$cause}
links_advice = 请把地址直接填入单元格
zone_advice = 请用 --time-zone 指定时区，如 America/New_York
null_advice = 如果它表示 NULL，请用 --null '{$word}' 指定
no_trim_advice = --no-trim 可保留它们
round_advice = --round 可舍入这类值
column_zone_advice = 请用 --time-zone 指定该列时间所用的时区，如 UTC
date_format_advice = 如果它是日期，请用 --date-format 指定格式，如 YY/MM/DD
change_header_advice = 请修改 --header
column_not_read = “{$shown}”列没有读取，它的值来自{$filler}
loose_header = 表头“{$header}”已按 {$name} 列读取
headers_unfit = {$causes}（文件中有 {$listed}）
shared_header_advice = 请按列字母去掉其中一列，如 --header {$letters}=
key_header_advice = 请用 --header 表头=列名 指定对应关系，或用 --key 另选键列
unmatched_header_advice = 请在 --header 中按文件里的写法填写
misspelt_header_advice = 请用 --header 表头=列名 指定对应关系，或用 --ignore 表头 跳过它
map_header_advice = 请用 --header 表头=列名 指定对应关系；如果没有表头，请用 --columns
columns_not_taken = 这些列没有对应的字段，因此没有导入：{$listed}
columns_not_in_table = 这些列没有对应的字段，因此没有导入：{$listed}
updates_only = 文件缺少必填的 {$names}，因此只能更新已有的行，新增的行都会失败
no_header_fits = 没有表头对应 {$name} 的列
header_repeated = 表头“{$header}”重复
headers_share_column = 表头“{$first}”和“{$second}”都对应 {$name} 列
mapped_header_missing = 文件中没有指定了对应关系的表头“{$header}”
header_misspelt = 无法识别表头“{$header}”，是否应为“{$name}”？
key_column_missing = 缺少键列 {$name}
required_column_missing = 缺少必填列 {$name}
one_page = 文件只是较长列表中的一页（{$sign}），其中没有的行并非已被删除；没有写入任何数据
one_page_advice = 请合并各页，或用 --mode upsert 逐页导入
hidden_rows = 工作表隐藏了 {$count} 行（如{$cell}），它们也会被删除；请将可见的行复制到新的工作表
no_rows = 文件中没有数据行
filled_by_database = 数据库
filled_by_scope = 任务的范围
filled_by_template = 导入的设置
unknown_columns = {$unknown} 下的值不会导入，而 {$unfilled} 没有任何来源
unknown_columns_advice = 请用 --header 表头=列名 指定对应关系，或用 --ignore 表头 跳过它
year_first_or_last = {$cell} 的年份可能在前，也可能在后
both_date_orders = {$day} 是日在前，而{$month} 是月在前
day_or_month_first = {$cell} 可能是日在前，也可能是月在前
both_decimal_marks = {$point} 用点作小数点，{$comma} 用逗号，因此{$doubtful} 有两种读法
either_decimal_mark = {$cell} 中的符号可能是小数点，也可能是千位分隔符
either_option_advice = 请用 {$one} 或 {$other} 指定读法
cell_in_row = 第 {$row} 行的 {$shown}
column_is_text = {$cause}，因此定为文本
or_else = {$advice}；否则{$other}

## Files that are written

status_failed = 失败
status_inserted = 已新增
status_updated = 已更新
status_unchanged = 未变化
status_filtered = 已过滤
status_deleted = 已删除
status_not_written = 未写入
status_to_delete = 将被删除
status_to_mark = 将被标记
header_row = Waybill 原行号
header_status = Waybill 状态
header_reason = Waybill 失败原因
header_absent = Waybill 缺少的键
yes = 是
no = 否
hint_required = 必填
hint_text = 最多 {$max} 个字符
hint_integer = 整数
hint_decimal = 数字，最多 {$scale} 位小数
hint_number = 数字
hint_date = 日期，如 2024-01-31
hint_time = 时间，如 14:30
hint_timestamp = 日期和时间，如 2024-01-31 14:30

## Imports

same_file_unkeyed = {$loaded}；从第 {$first_row} 行起有 {$rows} 行没有键，可能被重复写入
marked_rows_passed_over = 有 {$rows} 行已标记为写入且没有键，因此已跳过
by_task = （任务 {$id}）
same_file_running = 同一文件正在导入 {$target}{$by}
same_file = 同一文件已于 {$day} 导入 {$target}{$by}
namesake_loaded = 同名文件已于 {$day} 部分导入 {$target}{$by}
not_in_the_file = 不在文件中：{$key}
table_changed = {$then} 在预检之后有了改动（{$how}），请重试任务，以重新检查其余的行
no_right_to_guard = 没有权限将外键 {$name} 限制在范围之内
unforeseen_triggers = 这些触发器的作用
unforeseen_filling = 触发器是否会填写
unforeseen_exclusions = 这些约束禁止的重叠
unforeseen_references = 对此角色不可见的行的引用
unforeseen_row_security = 行级安全策略拒绝或隐藏的内容
unforeseen_rules = 表的规则的作用
unforeseen_partitions = 每一行是否都有分区可放
unforeseen_children = 修改后的行是否引用了缺失的行
unforeseen_keys = 此角色无权读取的已有键值
unforeseen = 写入时仍可能有行失败，因为预检无法预见{$what}
unlogged = {$table} 是 UNLOGGED 表：PostgreSQL 崩溃后它会被清空，无论本任务的回执如何
result_is_upserted = 该文件是此前导入的结果文件，因此只做新增和更新，不会移除任何行
absent_erases = {$label} 列：第 {$row} 行缺少此键，已保存的 {$stored} 会被清除
absent_erases_advice = 可用 --absent keep 保留原值
empty_column = {$label} 列每一行都是空的，已保存的值会被清除，如第 {$row} 行对应的 {$stored}
empty_column_advice = 可用 --ignore 表头 跳过该列
untried_rows = 数据表被锁定、在此不可写、仍有将被替换的行或尚无上级行，预检无法判断触发器能否修正 {$untried} 个违反约束的行
nothing_to_update = 文件中除键之外没有可更新的列，因此不会有任何改动
identity_given = 第 {$row} 行的“{$label}”有值，但该列由数据库自动编号，请去掉此列
identity_advice = 或用 --identity 保留文件中的值
mapped_before = 表头“{$header}”不会被读取，但此前表头相同的文件曾为它指定过列
mapped_before_advice = 请用 --header 再次指定
missing_rows_stay = 有 {$left} 行不在文件中，但最初的任务没有判定它们缺失，因此保留；重新同步可将其移除
max_missing = 已有的 {$stored} 行中有 {$count} 行不在文件中，超过了上限 {$limit}，没有写入任何数据
max_missing_advice = 如果文件完整，请调高 --max-missing
min_rows = 文件有 {$rows} 行，至少需要 {$least} 行，没有写入任何数据
child_is_empty = 没有任何一行填写 {$name}，已保存的相应行会被删除，如第 {$row} 行的记录
child_is_empty_advice = 可用 --ignore 表头 跳过这些列
replace_by_result = 结果文件只含部分行，不能用来替换已保存的行；请修改完整的文件后重新上传
replace_too_many = 文件在用于替换的 {$names} 中有超过 {$most} 个不同的值
replaced_rows_changed = 要替换的行在预检之后有了改动，没有写入任何数据，请重试任务
replaced_rows_referenced = {$name} 中有记录引用 {$table} 中已保存的行，因此无法替换
replacement_changed = 导入写入的行此后已被修改、增加或删除
settings_unfit = 导入的设置与数据表不符
marked_rows_not_stored = 文件将第 {$row} 行起的一些行标记为已写入，但 {$table} 中没有它们
no_right_to_sequence = 没有权限将 {$name} 的序列调整到文件中的值之后，它会再次生成这些值
untouched_rows = 导出文件中有 {$rows} 行未经修改，因此没有新增
untouched_rows_advice = 如需新增，请加上 --ignore 'Waybill version'
correction_unkeyed = 本次导入已写入 {$rows} 行，此文件含有其中 {$repeated} 行和另外 {$new} 行；这些行没有键，改动过的行会在表中出现两次
rows_passed_over = 有 {$repeated} 行已由本次导入写入，因此已跳过
cannot_use_table = 无法使用 {$table}
unseen_cascade = 从 {$table} 删除会级联到 {$name}，而此数据库角色无法看到其中的所有行
no_right_to_lock = 没有权限锁定这些行，因此无法阻止删除级联到 {$name}
no_right_to_column = 没有写入 {$name} 列的权限
cannot_undo = 无法撤销（{$cause}）
created_rows_stay = 导入时通过查找在 {$other} 中新建的记录仍会保留

## Hooks and writers

the_hook = 校验程序
the_writer = 写入程序
call_failed = {$role}{$cause}
waiting_for_call = 正在等待{$role}：它{$cause}
call_status = 返回了 {$status}
call_busy = 正忙
call_late = 未在 {$timeout} 内应答
call_unreached = 无法连接：{$cause}
call_unstarted = 无法启动：{$program}：{$cause}
call_ended = 未应答就已退出（{$status}），其输出见工作进程的日志
call_closed = 未应答就关闭了输出
call_many_lines = 输出了不止一行；应答之外的内容应写到标准错误
call_too_much = 的应答超过了 {$megabytes} MiB
call_malformed = 的应答无法读取：{$cause}
call_without_rows = 的应答中没有 `rows`
call_lacks_row = 的应答中没有第 {$row} 行
call_extra_row = 对第 {$row} 行的应答多于请求
call_values_unfit = 为第 {$row} 行给出的 `values` 不是对象
call_children_unfit = 为第 {$row} 行给出的 `{$name}` 数量不同，或不是对象列表
call_sets_unknown = 在第 {$row} 行设置了 {$name}，但此导入没有该列
call_sets_filled = 在第 {$row} 行设置了 {$name}，但该列由范围、数据库或模板的 SQL 填写

## Exports and statements

sqlstate_in_log = SQLSTATE 为 {$code}，原因见工作进程的日志
query_failed_on_row = 查询在某一行上出错

## Kinds written in Rust

error_limit_dry_run = {$total} 项中有 {$failed} 项会失败，超过了上限 {$limit}
error_limit_precheck = {$total} 项中有 {$failed} 项未通过预检，超过了上限 {$limit}，没有写入任何数据
error_limit_atomic = 失败的项数超过了上限 {$limit}，没有写入任何数据
error_limit_processing = 失败的项数超过了上限 {$limit}，已写入的数据保留
demo_zip_names = 压缩包中的文件名不是 {$name} 编码
demo_zip_names_advice = 请用 --encoding 指定其编码，如 gbk
unknown_zone = 未知的时区 {$zone}：请使用 Asia/Shanghai 这样的名称，或 +08:00 这样的偏移量

## Tasks and jobs

undo_expired = 任务 {$id} 为撤销保留的数据已过期
unexpected_error = 发生意外错误，原因见工作进程的日志
input_missing_from_store = 存储中找不到任务的文件
input_changed_in_store = 任务的文件在上传后被改动过
input_changed = 任务的输入在创建后被改动过
retried_task_purged = 要重试的任务已被清除
step_cancelled = 步骤 {$name} 已取消
step_ended = 步骤 {$name}（任务 {$task_id}）没有成功{$cause}
steps_stay = 以下步骤不是导入，其结果将保留：{$names}
no_new_file = 步骤 {$name} 没有新文件：作业 {$run} 已导入 {$file}
no_new_file_advice = 请在有新文件匹配 {$pattern} 后重启该作业
workflow_terminated = 它的工作流已在 Temporal 中被终止
workflow_failed = 它的工作流在 Temporal 中失败
rows_left_out = 已按要求略过 {$count} 行
items_gone = 有 {$gone} 项已不在输入中，因此没有重试
result_unwritten = 无法写出结果文件（{$message}）
task_cannot_go_on = 任务无法继续，请联系管理员（{$cause}）
of_step = 步骤 {$name}：{$message}

## The ledger and the store

not_confirmed = 任务没有在期限内得到确认
details_miscounted = 任务记录已损坏：明细数与总数不符
steps_passed_over = 重启将跳过已完成的步骤：{$steps}
sync_overtaken = 本次同步预检之后，另一次同步已写入该表
sync_overtaken_advice = 如果仍应以此文件为准，请重新导入
