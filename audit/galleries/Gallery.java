import java.awt.*;
import java.awt.event.*;
import java.net.*;
import java.nio.channels.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.text.SimpleDateFormat;
import java.util.*;
import java.util.List;
import java.util.function.*;
import java.util.stream.*;
import javax.swing.*;
import javax.swing.event.*;
import javax.swing.table.*;
import javax.swing.text.*;
import javax.swing.tree.*;

/** The gallery in Swing. */
public class Gallery {
    final List<Object> events = new ArrayList<>();
    final Map<String, Supplier<Object>> readers = new LinkedHashMap<>();
    final Map<String, JComponent> focusable = new LinkedHashMap<>();
    final Map<String, JScrollPane> panes = new LinkedHashMap<>();
    final JFrame frame = new JFrame("Gallery");
    final JTable tasks = table();

    public static void main(String[] arguments) throws Exception {
        var gallery = new Gallery[1];
        SwingUtilities.invokeAndWait(() -> (gallery[0] = new Gallery()).show());
        gallery[0].serve(Path.of(System.getenv("HOME")));
    }

    void show() {
        var submit = button("Submit", new JButton("Submit"));
        var trash = new JButton(UIManager.getIcon("InternalFrame.closeIcon"));
        trash.setToolTipText("Discard draft");
        var publish = new JButton("Publish");
        publish.setEnabled(false);
        var buttons = column(
                button("Greet", new JButton("Greet")), button("Discard draft", trash), button("Publish", publish),
                coveredButton(), toggle(new JToggleButton("Bold")), toggle(new JCheckBox("Subscribe")),
                column(radios("Size", JRadioButton::new, "Small", "Medium", "Large")), tabs(), submit);
        var serial = entry("Serial", new JTextField("SN-1234"));
        serial.setEditable(false);
        var account = column(entry("Account", new JTextField()));
        account.setBorder(BorderFactory.createTitledBorder("Account"));
        var fields = column(
                labelled("Customer", entry("Customer", new JTextField("Ada"))),
                labelled("Code", filtered("Code", "ab", (text, kept) -> text.substring(0, Math.min(text.length(), 5 - kept)))),
                labelled("Shout", filtered("Shout", "", (text, kept) -> text.toUpperCase(Locale.ROOT))),
                labelled("Nickname", committingEntry()),
                labelled("Serial", serial),
                labelled("Passphrase", entry("Passphrase", new JPasswordField())),
                labelled("Email", entry("Email", new JTextField())),
                labelled("Copies", spinner("Copies", 1, 50, 5, "0")),
                labelled("Margin", spinner("Margin", 10, 900, 700, "0' px'")),
                labelled("Volume", slider()),
                labelled("Deadline", dateSpinner()),
                labelled("Fruit", comboBox()),
                labelled("Typeface", editableComboBox()),
                labelled("Notes", scrolled(entry("Notes", new JTextArea("First line\nSecond line")), 70)),
                labelled("Manuscript", scrolled(entry("Manuscript", new JTextArea(manuscript())), 90)),
                account);
        var terms = column(numbered(30, "Clause %d").map(JLabel::new).toArray(JComponent[]::new));
        terms.add(button("Accept terms", new JButton("Accept terms")));
        panes.put("Rows", scrolled(list("Rows", numbered(3000, "Row %d").toArray(String[]::new)), 220));
        panes.put("Terms", scrolled(terms, 150));
        watch("Terms", () -> null);
        var columns = new JPanel(new FlowLayout(FlowLayout.LEFT, 16, 8));
        columns.add(buttons);
        columns.add(fields);
        columns.add(column(list("Colours", "Red", "Green", "Blue", "Amber"), panes.get("Rows"), panes.get("Terms")));
        columns.add(column(scrolled(tree(), 220), scrolled(tasks, 120)));
        var status = new JLabel("All systems ready");
        watch("Status", status::getText);
        frame.add(columns);
        frame.add(status, BorderLayout.SOUTH);
        frame.setJMenuBar(menuBar());
        frame.getRootPane().setDefaultButton(submit);
        frame.setDefaultCloseOperation(JFrame.EXIT_ON_CLOSE);
        frame.pack();
        frame.setLocationRelativeTo(null);
        frame.setVisible(true);
        events.clear();
    }

    static Stream<String> numbered(int count, String format) {
        return IntStream.range(0, count).mapToObj(format::formatted);
    }

    static String manuscript() {
        return numbered(600, "Line %d of a long story.").collect(Collectors.joining("\n"));
    }

    static JPanel column(JComponent... children) {
        var panel = new JPanel();
        panel.setLayout(new BoxLayout(panel, BoxLayout.Y_AXIS));
        for (var child : children) {
            child.setAlignmentX(0);
            panel.add(child);
            panel.add(Box.createVerticalStrut(4));
        }
        return panel;
    }

    static JScrollPane scrolled(JComponent child, int height) {
        var pane = new JScrollPane(child);
        pane.setPreferredSize(new Dimension(240, height));
        return pane;
    }

    static JPanel labelled(String name, JComponent field) {
        var label = new JLabel(name);
        label.setLabelFor(field instanceof JScrollPane pane ? pane.getViewport().getView() : field);
        label.setPreferredSize(new Dimension(95, 24));
        var row = new JPanel(new BorderLayout());
        row.add(label, BorderLayout.WEST);
        row.add(field);
        return row;
    }

    <T extends AbstractButton> T button(String name, T button) {
        focusable.put(name, button);
        var log = watch(name, () -> null);
        button.addActionListener(event -> log.accept("actionPerformed"));
        return button;
    }

    JComponent coveredButton() {
        var layers = new JLayeredPane();
        layers.setPreferredSize(new Dimension(150, 28));
        for (var name : List.of("Dismiss offer", "Purchase")) {
            layers.add(button(name, new JButton(name))).setBounds(0, 0, 150, 28);
        }
        return layers;
    }

    <T extends AbstractButton> T toggle(T button) {
        focusable.put(button.getText(), button);
        var log = watch(button.getText(), button::isSelected);
        button.addActionListener(event -> log.accept("actionPerformed"));
        return button;
    }

    AbstractButton[] radios(String key, Function<String, AbstractButton> make, String... names) {
        var buttons = Stream.of(names).map(make).toArray(AbstractButton[]::new);
        var group = new ButtonGroup();
        var log = watch(key, () -> Stream.of(buttons).filter(AbstractButton::isSelected).findAny().get().getText());
        for (var button : buttons) {
            group.add(button);
            button.addActionListener(event -> log.accept("actionPerformed"));
        }
        buttons[0].setSelected(true);
        return buttons;
    }

    JTabbedPane tabs() {
        var tabs = new JTabbedPane();
        var proxy = labelled("Proxy", entry("Proxy", new JTextField(10)));
        tabs.addTab("General", column(toggle(new JCheckBox("Autosave"))));
        tabs.addTab("Advanced", column(toggle(new JCheckBox("Telemetry")), proxy));
        var log = watch("Pages", () -> tabs.getTitleAt(tabs.getSelectedIndex()));
        tabs.addChangeListener(event -> log.accept("stateChanged"));
        return tabs;
    }

    <T extends JTextComponent> T entry(String name, T field) {
        focusable.put(name, field);
        var log = watch(name, field::getText);
        field.getDocument().addDocumentListener(new DocumentListener() {
            public void insertUpdate(DocumentEvent event) { log.accept("insertUpdate"); }
            public void removeUpdate(DocumentEvent event) { log.accept("removeUpdate"); }
            public void changedUpdate(DocumentEvent event) {}
        });
        return field;
    }

    /** The filter gets the new text, and the length of the old text that stays. */
    JTextField filtered(String name, String initial, BiFunction<String, Integer, String> filter) {
        var field = entry(name, new JTextField(initial));
        ((AbstractDocument) field.getDocument()).setDocumentFilter(new DocumentFilter() {
            @Override
            public void insertString(FilterBypass bypass, int offset, String text, AttributeSet style) throws BadLocationException {
                replace(bypass, offset, 0, text, style);
            }

            @Override
            public void replace(FilterBypass bypass, int offset, int length, String text, AttributeSet style) throws BadLocationException {
                var kept = bypass.getDocument().getLength() - length;
                bypass.replace(offset, length, filter.apply(Objects.toString(text, ""), kept), style);
            }
        });
        return field;
    }

    JTextField committingEntry() {
        var field = new JTextField("Kit");
        focusable.put("Nickname", field);
        var apply = applied("Nickname", field::getText, field::getText);
        field.addActionListener(event -> apply.accept("actionPerformed"));
        field.addFocusListener(new FocusAdapter() {
            @Override
            public void focusLost(FocusEvent event) { apply.accept("focusLost"); }
        });
        return field;
    }

    JSpinner spinner(String name, int least, int greatest, int value, String format) {
        var spinner = new JSpinner(new SpinnerNumberModel(value, least, greatest, 1));
        return withEditor(name, spinner, new JSpinner.NumberEditor(spinner, format), Object::toString);
    }

    JSpinner dateSpinner() {
        var spinner = new JSpinner(new SpinnerDateModel());
        spinner.setValue(new GregorianCalendar(2025, Calendar.MARCH, 14).getTime());
        var editor = new JSpinner.DateEditor(spinner, "yyyy-MM-dd");
        return withEditor("Deadline", spinner, editor, new SimpleDateFormat("yyyy-MM-dd")::format);
    }

    JSpinner withEditor(String name, JSpinner spinner, JSpinner.DefaultEditor editor, Function<Object, String> format) {
        spinner.setEditor(editor);
        focusable.put(name, spinner);
        var apply = applied(name, () -> editor.getTextField().getText().replace(" px", ""), () -> format.apply(spinner.getValue()));
        spinner.addChangeListener(event -> apply.accept("stateChanged"));
        return spinner;
    }

    JSlider slider() {
        var slider = new JSlider(0, 100, 30);
        focusable.put("Volume", slider);
        var log = watch("Volume", () -> "" + slider.getValue());
        slider.addChangeListener(event -> log.accept("stateChanged"));
        return slider;
    }

    JComboBox<String> withPopup(String name, String... items) {
        var combo = new JComboBox<>(items);
        focusable.put(name, combo);
        watch(name + " open", combo::isPopupVisible);
        return combo;
    }

    JComboBox<String> comboBox() {
        var combo = withPopup("Fruit", "Apple", "Pear", "Plum", "Quince", "Cherry");
        var log = watch("Fruit", combo::getSelectedItem);
        combo.addActionListener(event -> log.accept("actionPerformed"));
        return combo;
    }

    JComboBox<String> editableComboBox() {
        var combo = withPopup("Typeface", "Serif", "Sans", "Mono");
        combo.setEditable(true);
        var apply = applied("Typeface", combo.getEditor()::getItem, combo::getSelectedItem);
        combo.addActionListener(event -> apply.accept("actionPerformed"));
        return combo;
    }

    JList<String> list(String key, String... items) {
        var list = new JList<>(items);
        list.setSelectionMode(ListSelectionModel.SINGLE_SELECTION);
        list.setFixedCellWidth(200);
        var log = watch(key, list::getSelectedValue);
        list.addListSelectionListener(event -> log.accept("valueChanged"));
        onDoubleClick(key, list);
        return list;
    }

    void onDoubleClick(String key, JComponent view) {
        view.addMouseListener(new MouseAdapter() {
            @Override
            public void mouseClicked(MouseEvent event) {
                if (event.getClickCount() == 2) log(key + " activated", "mouseClicked", readers.get(key).get());
            }
        });
    }

    static DefaultMutableTreeNode node(String name, DefaultMutableTreeNode... children) {
        var node = new DefaultMutableTreeNode(name);
        Stream.of(children).forEach(node::add);
        return node;
    }

    JTree tree() {
        var birds = node("Birds", node("Owl"), node("Wren"));
        var parents = List.of(node("Animals", birds, node("Cat")), node("Plants", node("Fern")), birds);
        var tree = new JTree(node("Species", parents.get(0), parents.get(1)));
        tree.setRootVisible(false);
        tree.setShowsRootHandles(true);
        tree.getSelectionModel().setSelectionMode(TreeSelectionModel.SINGLE_TREE_SELECTION);
        parents.forEach(parent -> watch(parent + " open", () -> tree.isExpanded(new TreePath(parent.getPath()))));
        var log = watch("Species", () -> Objects.toString(tree.getLastSelectedPathComponent(), null));
        tree.addTreeSelectionListener(event -> log.accept("valueChanged"));
        tree.addTreeExpansionListener(new TreeExpansionListener() {
            public void treeExpanded(TreeExpansionEvent event) { log(event.getPath().getLastPathComponent() + " open", "treeExpanded", true); }
            public void treeCollapsed(TreeExpansionEvent event) { log(event.getPath().getLastPathComponent() + " open", "treeCollapsed", false); }
        });
        onDoubleClick("Species", tree);
        return tree;
    }

    JTable table() {
        Object[][] rows = {{"Paint", false, "Ann"}, {"Sweep", true, "Bob"}, {"Cook", false, "Cy"}};
        var model = new DefaultTableModel(rows, new String[] {"Tasks", "Done", "Owner"}) {
            @Override
            public Class<?> getColumnClass(int column) { return rows[0][column].getClass(); }

            @Override
            public boolean isCellEditable(int row, int column) { return column > 0; }
        };
        BiFunction<Integer, Integer, String> keyOf = (row, column) -> rows[row][0] + (column == 1 ? " done" : " owner");
        IntStream.range(0, rows.length).forEach(row -> IntStream.of(1, 2).forEach(
                column -> watch(keyOf.apply(row, column), () -> model.getValueAt(row, column))));
        model.addTableModelListener(event -> {
            var key = keyOf.apply(event.getFirstRow(), event.getColumn());
            log(key, "tableChanged", readers.get(key).get());
        });
        var table = new JTable(model);
        table.setSelectionMode(ListSelectionModel.SINGLE_SELECTION);
        var log = watch("Tasks", () -> table.getSelectedRow() < 0 ? null : rows[table.getSelectedRow()][0]);
        table.getSelectionModel().addListSelectionListener(event -> log.accept("valueChanged"));
        return table;
    }

    JMenu menu(String name, AbstractButton... items) {
        var menu = new JMenu(name);
        Stream.of(items).forEach(menu::add);
        watch(name + " open", menu::isPopupMenuVisible);
        return menu;
    }

    JMenuBar menuBar() {
        Function<String, JMenuItem> command = name -> button(name, new JMenuItem(name));
        var themes = radios("Theme", JRadioButtonMenuItem::new, "Day", "Night");
        var bar = new JMenuBar();
        bar.add(menu("Project", command.apply("Build"), menu("Export", command.apply("As picture"), command.apply("As table"))));
        bar.add(menu("Display", toggle(new JCheckBoxMenuItem("Ruler")), themes[0], themes[1]));
        return bar;
    }

    void log(String key, String signal, Object value) {
        events.add(Arrays.asList(key, signal, value));
    }

    /** Adds a key to the state. The result logs a signal with the key's value. */
    Consumer<String> watch(String key, Supplier<Object> read) {
        readers.put(key, read);
        return signal -> log(key, signal, read.get());
    }

    /** Like {@code watch}, for a field whose value the app takes over only when the handler runs. */
    Consumer<String> applied(String name, Supplier<Object> shown, Supplier<Object> value) {
        Object[] taken = {value.get()};
        watch(name, shown);
        var log = watch(name + " applied", () -> taken[0]);
        return signal -> {
            if (Objects.equals(value.get(), taken[0])) return;
            taken[0] = value.get();
            log.accept(signal);
        };
    }

    void serve(Path home) throws Exception {
        var listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        listener.bind(UnixDomainSocketAddress.of(home.resolve("gallery.sock")));
        Files.createFile(home.resolve("gallery.ready"));
        while (true) {
            try (var output = Channels.newOutputStream(listener.accept())) {
                awaitIdle();
                var line = new String[1];
                SwingUtilities.invokeAndWait(() -> line[0] = json(report()) + "\n");
                output.write(line[0].getBytes(StandardCharsets.US_ASCII));
            }
        }
    }

    /** Input passes AWT's own thread before it is queued, and a handler may queue more, such as a change of focus. */
    static void awaitIdle() throws Exception {
        var toolkit = Toolkit.getDefaultToolkit();
        for (int pass = 0, idle = 0; pass < 100 && idle < 3; pass++) {
            toolkit.sync();
            SwingUtilities.invokeAndWait(() -> {});
            idle = toolkit.getSystemEventQueue().peekEvent() == null ? idle + 1 : 0;
        }
    }

    Map<String, Object> report() {
        var owner = frame.getMostRecentFocusOwner();
        var report = new LinkedHashMap<String, Object>();
        var state = new LinkedHashMap<String, Object>();
        var viewports = new LinkedHashMap<String, Object>();
        readers.forEach((key, read) -> state.put(key, read.get()));
        panes.forEach((name, pane) -> {
            var view = pane.getViewport().getViewRect();
            double height = pane.getViewport().getViewSize().height;
            viewports.put(name, List.of(view.getMinY() / height, view.getMaxY() / height));
        });
        report.put("events", List.copyOf(events));
        report.put("state", state);
        report.put("focus", focusable.keySet().stream()
                .filter(name -> owner != null && SwingUtilities.isDescendingFrom(owner, focusable.get(name))).findAny().orElse(null));
        report.put("selection", owner instanceof JTextComponent field
                ? Stream.of(field.getSelectionStart(), field.getSelectionEnd()).map(end -> field.getText().codePointCount(0, end)).toList()
                : null);
        report.put("viewports", viewports);
        report.put("has_popup", MenuSelectionManager.defaultManager().getSelectedPath().length > 0 || tasks.isEditing());
        events.clear();
        return report;
    }

    static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            var entries = map.entrySet().stream().map(entry -> json(entry.getKey()) + ":" + json(entry.getValue()));
            return entries.collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof List<?> list) return list.stream().map(Gallery::json).collect(Collectors.joining(",", "[", "]"));
        if (!(value instanceof String text)) return String.valueOf(value);
        var quoted = new StringBuilder("\"");
        for (char unit : text.toCharArray()) {
            var isPlain = unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\';
            quoted.append(isPlain ? unit : "\\u" + HexFormat.of().toHexDigits(unit));
        }
        return quoted.append('"').toString();
    }
}
